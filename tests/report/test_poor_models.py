"""When a model is called poor."""

import numpy as np
import pytest

from edgecnn.metrics.scores import why_poor
from specimens import predictions_of


def model_with(*classes):
    """Each class is its right answers and its images. A wrong answer is the next class."""
    truth = np.repeat(np.arange(len(classes)), [images for _, images in classes])
    is_wrong = np.concatenate([np.arange(images) >= right for right, images in classes])
    return predictions_of(np.eye(len(classes))[(truth + is_wrong) % len(classes)], truth)


@pytest.mark.parametrize(("classes", "poor", "fair"), [(2, 74, 76), (5, 59, 61), (100, 50, 51)])
def test_a_model_under_halfway_from_guessing_to_perfect_is_poor(classes, poor, fair):
    assert why_poor(model_with(*[(poor, 100)] * classes)) == f"The model itself is poor: its accuracy is {poor}%."
    assert why_poor(model_with(*[(fair, 100)] * classes)) is None


def test_a_common_class_does_not_hide_a_rare_one():
    assert why_poor(model_with((950, 950), (10, 50))).endswith("is 96%, and 60% averaged over the classes.")


def test_a_model_that_never_recognises_a_tenth_of_its_classes_is_poor():
    assert why_poor(model_with((0, 20), *[(20, 20)] * 9)).endswith("It gets no image right in 1 of the 10 classes.")
    assert why_poor(model_with((0, 20), *[(20, 20)] * 80)) is None
    assert why_poor(model_with((0, 2), *[(20, 20)] * 9)) is None


def test_without_labels_nothing_is_said():
    assert why_poor(predictions_of(np.eye(3))) is None
