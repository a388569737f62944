"""The nets that a model may be distilled into, and what they weigh."""

from dataclasses import replace
from typing import Any

import numpy as np

from edgecnn.models.credit import credit_for
from edgecnn.models.original import Original
from edgecnn.models.recipe import Recipe
from edgecnn.training.architectures import build_net, with_softmax
from edgecnn.training.pretrained.backbones import BACKBONES
from edgecnn.training.pretrained.familiarity import UNITS, Familiarity, watched_features, with_doubt
from edgecnn.training.task import Task
from edgecnn_converters.conventions import RAW_PIXELS
from edgecnn_converters.converter import Plan
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.loading import load_model
from edgecnn_converters.source import find_io_spec
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.precision import INT8

# Each has about twice the weights of the one before.
_WIDTHS = (0.375, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)
_WIDTHS_FOR_A_SIZE = (0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0)
_LEAST_GAIN = 1.5


def smaller_students(recipe: Recipe, task: Task, source_weights: int) -> list[Recipe]:
    """From the narrowest up."""
    students = (replace(recipe, width=width) for width in _WIDTHS)
    return [student for student in students if is_worth_training(student, task, source_weights)]


def is_worth_training(student: Recipe, task: Task, source_weights: int) -> bool:
    return weights_of(student, task) * _LEAST_GAIN <= source_weights


def widest_student(recipe: Recipe, task: Task, card: ModelCard, source_weights: int, max_size: int) -> Recipe | None:
    for student in (replace(recipe, width=width) for width in reversed(_WIDTHS_FOR_A_SIZE)):
        if weights_of(student, task) < min(max_size, source_weights) and int8_bytes(student, task, card) <= max_size:
            return student
    return None


def weights_of(student: Recipe, task: Task) -> int:
    return sum(
        int(np.prod(layer.kernel.shape)) for layer in build_net(student, task).layers if hasattr(layer, "kernel")
    )


def int8_bytes(student: Recipe, task: Task, card: ModelCard) -> int:
    """Measured on a net with random weights, since converters drop or share those that are all alike."""
    net: Any = build_net(student, task)
    random = np.random.default_rng(0)
    untrained = net.layers[-1] if student.is_pretrained else net
    untrained.set_weights([random.uniform(0.01, 0.1, weights.shape) for weights in untrained.get_weights()])
    if student.is_pretrained:
        watched = BACKBONES[student.architecture].watched_layers
        width = sum(features.shape[1] for features in watched_features(net, watched)[:-1])
        directions, weights = (random.normal(0, 0.03, shape).astype(np.float32) for shape in ((width, UNITS), UNITS))
        net = with_doubt(net, task.shape, watched, Familiarity(directions, weights, 0.1, 0.1, 0.1, 0.1))
    else:
        net = with_softmax(net, task.shape)
    loaded = load_model(net)
    source = Original(name=loaded.name, io=find_io_spec(loaded, task.shape), conventions=(RAW_PIXELS,), loaded=loaded)
    card = replace(card, unsure_below=0.123, credit=credit_for(student))
    pictures = synthetic_pictures(task.shape, 4)
    return max(len(converter(source, pictures).convert(Plan(INT8), card)) for converter in CONVERTERS.values())
