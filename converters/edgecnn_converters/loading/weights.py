"""Opens files of weights, and puts weights into rebuilt layers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from edgecnn_converters.loading.legacy.rebuild import Rebuilt
from edgecnn_converters.loading.refusal import SAVED_MODEL_ADVICE, Refusal

LARGEST_BYTES = 8 << 30


@contextmanager
def open_h5(path: Path) -> Iterator[Any]:
    """An HDF5 file that is complete in itself: the format can also point into any other file on the machine."""
    with h5py.File(path, "r", locking=False) as file:
        sizes: list[int | None] = []

        def check(name: str, link: Any) -> None:
            item = file[name] if isinstance(link, h5py.HardLink) else None
            if item is None or (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)):
                sizes.append(None)
            elif isinstance(item, h5py.Dataset):
                sizes.append(item.nbytes)

        file.visititems_links(check)
        if None in sizes:
            raise Refusal("has weights that point to other files, which Keras never writes. Save the model again.")
        if sum(filter(None, sizes)) > LARGEST_BYTES:
            raise Refusal(f"has more weights than the limit of {LARGEST_BYTES >> 30} GB. Give a smaller model.")
        yield file


def assign(model: Rebuilt, values: list[Any]) -> None:
    """Set the weights of a layer, or of a model within a model, from the one list that was saved for it."""
    layers = [leaf.layer for leaf in model.leaves()]
    # Most versions of Keras save all that is trainable first. Some go layer by layer.
    trainable_first = [weight for layer in layers for weight in layer.trainable_weights]
    trainable_first += [weight for layer in layers for weight in layer.non_trainable_weights]
    layer_by_layer = [weight for layer in layers for weight in layer.weights]
    shapes = [value.shape for value in values]
    weights = next((ws for ws in (trainable_first, layer_by_layer) if [tuple(w.shape) for w in ws] == shapes), None)
    if weights is None:
        raise Refusal(
            f"has {len(values)} saved weights for its layer '{model.name}', "
            f"which do not fit the {len(layer_by_layer)} that the layer needs. {SAVED_MODEL_ADVICE}"
        )
    for weight, value in zip(weights, values, strict=True):
        weight.assign(value)
    for layer in layers:
        if hasattr(layer, "finalize_state"):  # Normalization computes from its weights once.
            layer.finalize_state()
