"""Makes a reference by running the original."""

from dataclasses import replace

import numpy as np

from edgecnn.data import Split
from edgecnn.data.arrays import split_of
from edgecnn.data.split import Pixels
from edgecnn.listener import Listener
from edgecnn.metrics.distance import distance
from edgecnn.metrics.predictions import Predictions
from edgecnn.models.identify import is_near_chance, near_chance_error
from edgecnn.models.original import Original
from edgecnn.models.request import ModelRequest
from edgecnn.parity.reference import Reference
from edgecnn_converters.batches import batches
from edgecnn_converters.graph.photo import photo_shape
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.quantization.simulation import simulate_int8
from edgecnn_runtime.card import ModelCard, Shape
from edgecnn_runtime.errors import ModelFileError
from edgecnn_runtime.ink import isolate_ink
from edgecnn_runtime.preprocessing import prepare

_SYNTHETIC_IMAGES = 64
_FLOOR_IMAGES = 1_000
# Enough to prove the default budget with a few changed answers; each costs fifty times what a tensor does.
_PHOTO_IMAGES = 2_500


def record_reference(
    request: ModelRequest, original: Original, test: Split | None, with_photos: bool, listener: Listener
) -> Reference:
    listener.working("Running the original")
    card = original.card
    if test is None:
        listener.note(
            f"There is no data, so the check is on {_SYNTHETIC_IMAGES} synthetic pictures. Give --data for proof."
        )
    tensor = original.answer(test or _synthetic(card.input_shape))
    if not np.isfinite(tensor.probabilities).all():
        raise ModelFileError(f"{original.name} itself returns NaN or infinity. Check the model, and --scale.")
    if request.dataset and tensor.truth is not None:
        # A run's own data and scaling cannot be the wrong ones, so a small test set gets the benefit of the doubt.
        doubt = 1 / np.sqrt(len(tensor)) if request.has_own_data else 0.0
        if is_near_chance(tensor.answers, tensor.truth, len(card.labels), doubt):
            raise near_chance_error(original.name, tensor.accuracy or 0.0, request.dataset.source)
    sample = np.random.default_rng(0).permutation(len(tensor))[:_FLOOR_IMAGES]
    floor = distance(*simulate_int8(original.source.graph, tensor.images[sample]))
    reference = Reference(card.labels, card.source, original.convention, floor, test is None, tensor)
    return replace(reference, photo=_answer_photos(original, test)) if with_photos else reference


def _answer_photos(original: Original, test: Split | None) -> Predictions:
    card = original.card
    pictures = test.balanced_sample(_PHOTO_IMAGES) if test else _synthetic(photo_shape(card))
    photos = pictures.pixels(photo_shape(card), "resize", adapt=True)
    images = np.concatenate([_prepared(batch, card) for batch in batches(photos)])
    return Predictions(card.labels, pictures, photos, original.predict(images))


def _synthetic(shape: Shape) -> Split:
    return split_of(synthetic_pictures(shape, _SYNTHETIC_IMAGES), title="synthetic picture")


def _prepared(photos: Pixels, card: ModelCard) -> Pixels:
    """What the runtime's own code makes of a photo file's input."""
    if card.preprocessing == "ink":
        return np.asarray(np.rint(isolate_ink(photos.astype(np.float32), card.input_shape[:2])), np.uint8)
    return np.stack([prepare(photo, card.input_shape, "resize") for photo in photos])
