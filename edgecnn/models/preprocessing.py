"""Decides by measurement whether a model's pictures go through the ink front end."""

from dataclasses import replace

import numpy as np

from edgecnn.data import Split
from edgecnn.data.split import Pixels
from edgecnn.listener import Listener
from edgecnn.metrics.paired import PairedCounts, class_counts
from edgecnn.models.model import Model
from edgecnn_runtime.card import Preprocessing

_FIRST_LOOK, _PICTURES = 64, 500
# The median cosine between a picture and what `ink` makes of it is 0.97 for MNIST, 0.8 for digits that fill their
# frame as EMNIST's do, and 0.63 for Fashion-MNIST.
_ALREADY_INK = 0.75
_MOST_DROP, _MOST_CLASS_DROP = 0.02, 0.1


def choose_preprocessing(model: Model, pictures: Split, listener: Listener) -> Preprocessing:
    """Handwriting gets `ink` unless that clearly harms. Anything else gets it only where it clearly helps."""
    if model.io.shape[2] != 1:
        return "resize"
    # Most pictures of objects need no second look.
    for count in (_FIRST_LOOK, _PICTURES):
        sample = pictures.balanced_sample(count)
        plain, inked = (replace(model, preprocessing=method).answer(sample) for method in ("resize", "ink"))
        counts = PairedCounts.of(plain, inked)
        if counts.lower_bound > _MOST_DROP or len(sample) == len(pictures):
            break
    classes = class_counts(plain, inked).values()
    harms = counts.lower_bound > _MOST_DROP or any(c.lower_bound > _MOST_CLASS_DROP for c in classes)
    suits = _resemblance(plain.images, inked.images) > _ALREADY_INK or counts.upper_bound < 0
    choice: Preprocessing = "ink" if suits and not harms else "resize"
    effect = (
        f"changes {counts.drop:.1%} of the answers"
        if plain.accuracy is None
        else f"scores {inked.accuracy:.1%} against {plain.accuracy:.1%} without it"
    )
    kind = "" if suits or harms else ", but they do not look like handwriting"
    listener.note(
        f"Preprocessing: {choice}. On {len(sample):,} pictures, finding and centring the digit (ink) {effect}{kind}."
    )
    return choice


def _resemblance(plain: Pixels, inked: Pixels) -> float:
    first, second = (images.reshape(len(images), -1).astype(np.float32) for images in (plain, inked))
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return float(np.median((first * second).sum(axis=1) / lengths.clip(1)))
