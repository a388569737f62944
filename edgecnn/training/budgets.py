"""Finds the nets whose int8 files fit --max-size and --max-ram, before any is trained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from edgecnn.models.backbones import BACKBONES
from edgecnn.models.credit import credit_for
from edgecnn.models.original import Original
from edgecnn.models.recipe import Recipe
from edgecnn.training.architectures import build_net, with_softmax
from edgecnn.training.pretrained.familiarity import MOST_PATCHES, Familiarity, watched_features, with_doubt
from edgecnn.training.task import Task
from edgecnn_converters.conventions import RAW_PIXELS
from edgecnn_converters.converter import Plan
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.loading import load_model
from edgecnn_converters.source import find_io_spec
from edgecnn_converters.tflite.footprint import footprint
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.precision import INT8

_WIDTHS = (4.0, 3.0, 2.5, 2.0, 1.75, 1.5, 1.25, 1.0, 0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125)
_SIDES = (256, 192, 160, 144, 128, 112, 96, 88, 80, 64, 48)
# Over the recipe's own side. Larger inputs gain little, and training slows with their area.
_MOST_ENLARGED = 1.25
# Training changes which buffers are alike and how some ops are written.
_MARGIN = 1.015


class Cost(NamedTuple):
    size: int
    """Of the int8 file, in the larger format."""
    ram: int
    """TFLite Micro's arena, on the board that needs most."""


@dataclass
class Search:
    task: Task
    card: ModelCard
    most_weights: float = np.inf
    _costs: dict[Recipe, Cost] = field(default_factory=dict)

    def fitting(self, recipes: Sequence[Recipe], choose_backbone: bool = True, side: int | None = None) -> list[Recipe]:
        """From the largest net down, those that fit, and that no larger net beats with as large an input."""
        found: list[Recipe] = []
        nets = [net for recipe in recipes for net in _ever_smaller(recipe, choose_backbone)]
        for net in nets:
            sides = (
                [side] if side or not net.image_size else [s for s in _SIDES if s <= _MOST_ENLARGED * net.image_size]
            )
            if found:
                sides = [each for each in sides if (each or 0) > (found[-1].image_size or 0)]
            if sides and weights_of(net, self.task) < min(net.max_size or np.inf, self.most_weights):
                found += filter(None, [self._largest_input([replace(net, image_size=each) for each in sides])])
        self._least = replace(nets[-1], image_size=nets[-1].image_size and (side or _SIDES[-1]))
        return found

    def shortfall(self) -> str:
        """For when nothing fits."""
        size, ram = (round(_MARGIN * figure + 500, -3) for figure in self.cost(self._least))
        scratch = " --recipe tiny is smaller, but learns from scratch and is far less accurate on photos."
        least = f"No net fits the budget. The smallest needs --max-size {size:.0f} and --max-ram {ram:.0f}."
        return least + scratch * self._least.is_pretrained

    def cost(self, recipe: Recipe) -> Cost:
        if recipe not in self._costs:
            shape = recipe.input_shape(self.task.shape)
            self._costs[recipe] = _cost(recipe, replace(self.task, shape=shape), replace(self.card, input_shape=shape))
        return self._costs[recipe]

    def _largest_input(self, candidates: list[Recipe]) -> Recipe | None:
        """They differ in their input alone, which hardly changes the file's size."""
        most_size, most_ram = ((limit or np.inf) / _MARGIN for limit in (candidates[0].max_size, candidates[0].max_ram))
        for candidate in candidates:
            # The arena holds the picture at least twice.
            if 2 * np.prod(candidate.input_shape(self.task.shape)) <= most_ram:
                size, ram = self.cost(candidate)
                if size > most_size or ram <= most_ram:
                    return candidate if size <= most_size else None
        return None


def _ever_smaller(recipe: Recipe, choose_backbone: bool) -> Iterator[Recipe]:
    if not recipe.is_pretrained:
        yield from (replace(recipe, width=width) for width in _WIDTHS)
        return
    own, names = BACKBONES[recipe.architecture], list(BACKBONES)
    for name in names[names.index(recipe.architecture) :] if choose_backbone else [recipe.architecture]:
        if BACKBONES[name].repository == own.repository:
            yield replace(recipe, architecture=name)


def weights_of(recipe: Recipe, task: Task) -> int:
    layers = build_net(recipe, replace(task, sample=None)).layers
    return sum(int(np.prod(layer.kernel.shape)) for layer in layers if hasattr(layer, "kernel"))


def _cost(recipe: Recipe, task: Task, card: ModelCard) -> Cost:
    """What is yet to be learned gets random weights, since converters drop or share those that are all alike."""
    net: Any = build_net(recipe, replace(task, sample=None))
    random = np.random.default_rng(0)
    untrained = net.layers[-1] if recipe.is_pretrained else net
    untrained.set_weights([random.uniform(0.01, 0.1, weights.shape) for weights in untrained.get_weights()])
    if recipe.is_pretrained:
        backbone = BACKBONES[recipe.architecture]
        watched, units = backbone.watched_layers, backbone.doubt_units + MOST_PATCHES
        width = sum(features.shape[1] for features in watched_features(net, watched)[:-1])
        directions, weights = (random.normal(0, 0.03, shape).astype(np.float32) for shape in ((width, units), units))
        net = with_doubt(net, task.shape, watched, Familiarity(directions, weights, 0.1, 0.1, 0.1, 0.1))
    else:
        net = with_softmax(net, task.shape)
    loaded = load_model(net)
    source = Original(name=loaded.name, io=find_io_spec(loaded, task.shape), conventions=(RAW_PIXELS,), loaded=loaded)
    card = replace(card, unsure_below=0.123, credit=credit_for(recipe))
    micro = CONVERTERS["tflite"](source, synthetic_pictures(task.shape, 2), for_micro=True)
    others = (converter(source, micro.quantizer) for converter in CONVERTERS.values())
    files = [converter.convert(Plan(INT8), card) for converter in (micro, *others)]
    return Cost(max(map(len, files)), footprint(files[0]).most_arena)
