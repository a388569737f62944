"""Makes a reference by running the original."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgecnn.data import Split
from edgecnn.identify import is_near_chance, near_chance_error
from edgecnn.listener import Listener
from edgecnn.original import Origin
from edgecnn.parity.distance import distance
from edgecnn.parity.reference import Cases, Reference
from edgecnn_converters.batches import batches
from edgecnn_converters.contract import synthetic_pictures
from edgecnn_converters.photo import photo_shape
from edgecnn_converters.simulation import simulate_int8
from edgecnn_converters.source import SourceModel
from edgecnn_runtime.card import ModelCard, Shape
from edgecnn_runtime.errors import ModelFileError
from edgecnn_runtime.ink import isolate_ink
from edgecnn_runtime.preprocessing import prepare

_SYNTHETIC_IMAGES = 64
_FLOOR_IMAGES = 1_000
# Enough to prove the default budget with a few changed answers; each costs fifty times what a tensor does.
_PHOTO_IMAGES = 2_500


def record_reference(origin: Origin, source: SourceModel, test: Split | None, listener: Listener) -> Reference:
    listener.working("Running the original")
    card = source.card
    if test is None:
        listener.note(
            f"There is no data, so the check is on {_SYNTHETIC_IMAGES} synthetic pictures. Give --data for proof."
        )
        cases = _synthetic_cases(source, card.input_shape)
    else:
        cases = record_cases(source, test, origin.pixels(test, card.input_shape, card.preprocessing))
    if not np.isfinite(cases.probabilities).all():
        raise ModelFileError(f"{source.loaded.name} itself returns NaN or infinity. Check the model, and --scale.")
    if origin.dataset and cases.truth is not None:
        answers = cases.probabilities.argmax(axis=1)
        # A run's own data and scaling cannot be the wrong ones, so a small test set gets the benefit of the doubt.
        doubt = 1 / np.sqrt(len(answers)) if origin.has_own_data else 0.0
        if is_near_chance(answers, cases.truth, len(card.labels), doubt):
            raise near_chance_error(source.loaded.name, float(np.mean(answers == cases.truth)), origin.dataset.source)
    spread = np.random.default_rng(0).permutation(len(cases.images))[:_FLOOR_IMAGES]
    floor = distance(*simulate_int8(source.graph, cases.images[spread]))
    return Reference(card.labels, card.source, source.scale, floor, test is None, cases)


def with_photos(reference: Reference, source: SourceModel, test: Split | None) -> Reference:
    shape = photo_shape(source.card)
    if test is None:
        return replace(reference, photo=_synthetic_cases(source, shape))
    sample = test.balanced_sample(_PHOTO_IMAGES)
    return replace(reference, photo=record_cases(source, sample, sample.pixels(shape, "resize", adapt=True)))


def record_cases(source: SourceModel, split: Split, images: NDArray[np.uint8]) -> Cases:
    names = np.array([split.name(position) for position in range(len(split))])
    return Cases(images, names, _answers(source, images), split.labels)


def _synthetic_cases(source: SourceModel, shape: Shape) -> Cases:
    images = synthetic_pictures(shape, _SYNTHETIC_IMAGES)
    names = np.array([f"synthetic picture {number}" for number in range(len(images))])
    return Cases(images, names, _answers(source, images))


def _answers(source: SourceModel, images: NDArray[np.uint8]) -> NDArray[np.float32]:
    card = source.card
    if images.shape[1:] != card.input_shape:
        images = np.concatenate([_prepared(batch, card) for batch in batches(images)])
    return source.predict(images)


def _prepared(pictures: NDArray[np.uint8], card: ModelCard) -> NDArray[np.uint8]:
    """What the runtime's own code makes of a photo file's input."""
    if card.preprocessing == "ink":
        return np.asarray(np.rint(isolate_ink(pictures.astype(np.float32), card.input_shape[:2])), np.uint8)
    return np.stack([prepare(picture, card.input_shape, "resize") for picture in pictures])
