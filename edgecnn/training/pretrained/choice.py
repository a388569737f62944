"""Chooses between the short backbone and the whole one, where pictures are too few to make up for what it lacks."""

from dataclasses import replace

from edgecnn.data.examples import Examples
from edgecnn.listener import Listener
from edgecnn.models.recipe import Recipe
from edgecnn.training.architectures import build_net
from edgecnn.training.inference import features_of
from edgecnn.training.pretrained.backbones import BACKBONES
from edgecnn.training.pretrained.head import ENOUGH_TO_TUNE_ON, cross_validated_loss
from edgecnn.training.recipes import RECIPES
from edgecnn.training.task import Task

# The whole backbone has over twice the bytes, so it has to lower the loss by this share, and by this much.
_LEAST_RELATIVE_GAIN, _LEAST_GAIN = 0.1, 0.02


def with_best_backbone(recipe: Recipe, train: Examples, listener: Listener) -> Recipe:
    whole = BACKBONES[recipe.architecture].cut_from
    if whole is None or len(train) >= ENOUGH_TO_TUNE_ON:
        return recipe
    listener.working("Choosing a backbone")
    larger = replace(recipe, architecture=whole)
    short_loss, whole_loss = (_loss_of_a_head(candidate, train) for candidate in (recipe, larger))
    if short_loss - whole_loss < max(_LEAST_GAIN, _LEAST_RELATIVE_GAIN * short_loss):
        return recipe
    listener.note(
        f"The whole backbone tells these classes apart better: its loss is {whole_loss:.2f} against {short_loss:.2f}. "
        f"For a quicker file of under half the size, give --backbone {recipe.architecture}."
    )
    # Small things, such as insects, gain from more pixels too.
    return replace(larger, image_size=RECIPES["mobile-best"].image_size)


def _loss_of_a_head(recipe: Recipe, train: Examples) -> float:
    net = build_net(recipe, Task.of(train))
    ((features,),) = features_of(net, [net.layers[-1].input], [train.images])
    return cross_validated_loss(features, train.targets)
