"""Makes a reference by running the original."""

from dataclasses import replace

import numpy as np

from edgecnn.data import Split
from edgecnn.data.arrays import split_of
from edgecnn.data.joined import join
from edgecnn.data.split import Pixels
from edgecnn.data.split_policy import Splits
from edgecnn.listener import Listener
from edgecnn.metrics.distance import distance
from edgecnn.metrics.predictions import Predictions
from edgecnn.metrics.scores import is_near_chance
from edgecnn.models.identify import near_chance_error
from edgecnn.models.model import Model
from edgecnn.models.original import Original
from edgecnn.models.request import ModelRequest
from edgecnn.parity.comparison import COMPARED_PICTURES
from edgecnn.parity.reference import Reference
from edgecnn.parity.strangers import strangers
from edgecnn_converters.batches import batches
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.photo_card import photo_card, photo_shape
from edgecnn_converters.quantization.simulation import simulate_int8
from edgecnn_runtime.card import Shape
from edgecnn_runtime.errors import ModelFileError
from edgecnn_runtime.ink import isolate_ink
from edgecnn_runtime.preprocessing import prepare_alike

_SYNTHETIC_IMAGES = 64
# The noise floor is measured on 1,000 digits, or on 32 photos.
_FLOOR_IMAGES, _LEAST_FLOOR_IMAGES, _FLOOR_PIXELS = 1_000, 32, 1_600_000
# Enough to prove the default budget with a few changed answers; each costs fifty times what a tensor does.
_PHOTO_IMAGES = 2_500


def record_reference(
    request: ModelRequest, original: Original, splits: Splits | None, with_photos: bool, listener: Listener
) -> Reference:
    listener.working("Running the original")
    shape = original.io.shape
    if splits is None:
        listener.note(
            f"There is no data, so the check is on {_SYNTHETIC_IMAGES} synthetic pictures. Give --data for proof."
        )
        tensor, others = replace(original, preprocessing="resize").answer(_synthetic(shape)), None
    else:
        tensor = request.answer_test(original, splits)
        others = _other_pictures(splits, COMPARED_PICTURES - len(tensor))
    _check_is_usable(request, original, tensor)
    count = min(_FLOOR_IMAGES, max(_LEAST_FLOOR_IMAGES, _FLOOR_PIXELS // (shape[0] * shape[1])))
    sample = np.random.default_rng(0).permutation(len(tensor))[:count]
    reference = Reference(
        card=original.card,
        name=original.name,
        convention=original.convention,
        preprocessing=original.preprocessing,
        noise_floor=distance(*simulate_int8(original.fused, tensor.images[sample])),
        tensor=tensor,
        tensor_others=original.answer(others) if others else None,
        tensor_strangers=replace(original, preprocessing="resize").answer(strangers(shape)),
        data=request.data_source,
        synthetic=splits is None,
        held_out=splits is None or splits.held_out,
    )
    if not with_photos:
        return reference
    photos = tensor.pictures.balanced_sample(_PHOTO_IMAGES) if splits else _synthetic(photo_shape(original.card))
    photo_others = _answer_photos(original, others) if others else None
    photo_strangers = _answer_photos(original, strangers(photo_shape(original.card)))
    return replace(
        reference, photo=_answer_photos(original, photos), photo_others=photo_others, photo_strangers=photo_strangers
    )


def _other_pictures(splits: Splits, count: int) -> Split | None:
    """Balanced by class, so that a fault in a rare one shows too."""
    if count <= 0:
        return None
    sample = join(splits.validation, splits.train).distinct().balanced_sample(count)
    return replace(sample, labels=None)


def _check_is_usable(request: ModelRequest, original: Model, test: Predictions) -> None:
    if not np.isfinite(test.probabilities).all():
        raise ModelFileError(f"{original.name} itself returns NaN or infinity. Check the model, and --scale.")
    if request.dataset and test.truth is not None:
        # A run's own data and scaling cannot be the wrong ones, so a small test set gets the benefit of the doubt.
        doubt = 1 / np.sqrt(len(test)) if request.has_own_data else 0.0
        if is_near_chance(test.answers, test.truth, len(original.labels), doubt):
            raise near_chance_error(original.name, test.accuracy or 0.0, request.dataset.source)


def _answer_photos(original: Original, pictures: Split) -> Predictions:
    card = photo_card(original.card)
    photos = pictures.pixels(card.input_shape, card.preprocessing, adapt=True)
    images = np.concatenate([_prepared(batch, original) for batch in batches(photos)])
    return Predictions(original.labels, pictures, photos, original.predict(images), original.find_blanks(images))


def _synthetic(shape: Shape) -> Split:
    return split_of(synthetic_pictures(shape, _SYNTHETIC_IMAGES), title="synthetic picture")


def _prepared(photos: Pixels, model: Model) -> Pixels:
    """What the runtime's own code makes of a photo file's input."""
    if model.preprocessing == "ink":
        return np.asarray(np.rint(isolate_ink(photos.astype(np.float32), model.io.shape[:2])), np.uint8)
    return np.stack(prepare_alike(photos, model.io.shape, "resize"))
