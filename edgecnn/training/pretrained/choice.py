"""Chooses what fine-tuning leaves open, by how heads on the survey's features do on other groups of pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from edgecnn.data import Split
from edgecnn.data.arrays import split_of
from edgecnn.data.examples import Examples
from edgecnn.data.groups import groups_in_classes
from edgecnn.listener import Listener
from edgecnn.models.backbones import WHOLE_BACKBONE
from edgecnn.models.recipe import Recipe
from edgecnn.models.runs import Run
from edgecnn.training.architectures import build_net
from edgecnn.training.inference import vectors_inside
from edgecnn.training.pretrained.head import Features, cross_validated
from edgecnn.training.pretrained.survey import Survey
from edgecnn.training.recipes import RECIPES
from edgecnn.training.task import Task
from edgecnn.training.temperature import losses_of

_SAMPLE, _LEAST_OF_A_CLASS = 400, 5
# Mirroring harms a class that surely loses this share of a picture's usual logit.
_MOST_LOSS = 0.25
# Standard errors.
_SURE = 2.5
# The share of the side that a training crop keeps on average, and what is left of the flaws where small marks decide.
_WIDE_CROPS, _FEW_FLAWS = 5 / 6, 0.1
# With this many pictures, tuning makes up for what the short backbone lacks, which no frozen features can show.
_ENOUGH_TO_TUNE_ON = 800
_MORE_BLOCKS, _MORE_STEPS = 3, 50
_LARGER_SIDE = RECIPES["mobile-best"].image_size
# The share of the loss that is worth giving up wide crops for, and that is worth over twice the bytes.
_WORTH_THE_EDGES, _WORTH_THE_BYTES = 0.25, 0.1


def with_choices(
    run: Run, survey: Survey, train: Split, rivals: Sequence[Recipe], may_grow: bool, listener: Listener
) -> Run:
    """`train` has the classes to learn as its labels. One of the `rivals` may take the place of the run's recipe.

    With `may_grow`, so may a larger backbone or input.
    """
    listener.working("Choosing how to train")
    sample = train.balanced_sample(max(_SAMPLE, _LEAST_OF_A_CLASS * len(run.labels)))
    _, height, width, channels = survey.images.shape
    probe = _Probe(survey, replace(survey.read(sample, (height, width, channels), "resize"), labels=run.labels))
    recipe = min((run.recipe, *rivals), key=lambda each: probe.losses_with(each).mean()) if rivals else run.recipe
    if recipe.mirror is None:
        recipe = replace(recipe, mirror=(harmed := probe.class_harmed_by_mirroring()) is None)
        why = f"no, since '{harmed}' is harder to tell in a mirror" if harmed else "yes, since no class suffers from it"
        listener.note(f"Mirroring: {why}.")
    if recipe.training_scale is None:
        recipe = replace(recipe, training_scale=_WIDE_CROPS)
        if probe.edges_matter():
            # What a crop can remove is small, so blur, noise and scaling down erase it too.
            side = _LARGER_SIDE if may_grow else recipe.image_size
            recipe = replace(recipe, training_scale=1.0, flaws=_FEW_FLAWS, image_size=side)
            listener.note(
                "Small marks, also near the edges, tell these classes. So training hardly crops or blurs them."
            )
    if run.preprocessing is None:
        crops = recipe.training_scale != 1 and probe.gains_from_cropping()
        run = replace(run, preprocessing="crop" if crops else "resize")
        listener.note(
            "Preprocessing: crop. The centre of a picture tells these classes apart better than all of it does."
            if crops
            else "Preprocessing: resize. The whole picture is kept, since its centre alone is not clearly better."
        )
    run = replace(run, recipe=recipe)
    if not may_grow or len(train) >= _ENOUGH_TO_TUNE_ON:
        return run
    if probe.short_backbone_suffices(run):
        # ImageNet's last blocks add nothing, so these classes are unlike its own, and earlier blocks have to adapt too.
        blocks, steps = recipe.tuned_blocks + _MORE_BLOCKS, recipe.least_steps and recipe.least_steps + _MORE_STEPS
        return replace(run, recipe=replace(recipe, tuned_blocks=blocks, least_steps=steps))
    listener.note(
        f"Backbone: {WHOLE_BACKBONE}, since with so few pictures the short one may be clearly worse. "
        f"For a quicker file of under half the size, give --backbone {recipe.architecture}."
    )
    return replace(run, recipe=replace(recipe, architecture=WHOLE_BACKBONE, image_size=_LARGER_SIDE))


@dataclass(frozen=True, eq=False)
class _Probe:
    survey: Survey
    sample: Examples

    def class_harmed_by_mirroring(self) -> str | None:
        """By the logits of the pictures' own classes, which show a harm in far fewer pictures than answers do."""
        pictures, mirrored = self.sample.pictures, self.survey.features_of(self.sample.images[:, :, ::-1])
        truth, rows = pictures.classes, np.arange(len(pictures))
        before, after = (logits[rows, truth] for logits in self._logits(self._features, mirrored))
        lost = np.bincount(truth, before - after) / np.bincount(truth).clip(1)
        errors = np.std(before - after - lost[truth]) / np.sqrt(groups_in_classes(pictures).clip(1))
        # Among many classes, one stands further out by chance.
        surely_lost = lost - NormalDist().inv_cdf(1 - 0.05 / len(self.sample.labels)) * errors
        worst = int(surely_lost.argmax())
        return self.sample.labels[worst] if surely_lost[worst] > _MOST_LOSS * abs(before.mean()) else None

    def edges_matter(self) -> bool:
        _, height, width, channels = self.sample.images.shape
        middles = split_of(self.sample.images[:, height // 6 : -height // 6, width // 6 : -width // 6])
        losses = self._losses(self.survey.features_of(middles.pixels((height, width, channels), adapt=True)))
        harms = losses - self._whole_losses
        return bool(harms.mean() > max(_SURE * _standard_error(harms), _WORTH_THE_EDGES * losses.mean()))

    def gains_from_cropping(self) -> bool:
        pictures = self.sample.pictures
        heights, widths, _ = np.array(list(pictures.images.shapes(pictures.indices))).T
        if np.median(np.abs(np.log(heights / widths))) < 0.1:
            return False
        _, height, width, channels = self.sample.images.shape
        crops = self.survey.features_of(pictures.pixels((height, width, channels), "crop", adapt=True))
        gains = self._whole_losses - self._losses(crops)
        return bool(gains.mean() > _standard_error(gains))

    def losses_with(self, recipe: Recipe) -> Features:
        """On the features of its net before any tuning."""
        images = split_of(self.sample.images).pixels(recipe.input_shape(self.sample.images.shape[1:]), adapt=True)
        net = build_net(recipe, Task.of(replace(self.sample, images=images)))
        return self._losses(vectors_inside(net, [net.layers[-1].input])(images)[0])

    def short_backbone_suffices(self, run: Run) -> bool:
        short = self.losses_with(replace(run.recipe, image_size=self.sample.images.shape[1]))
        gains = short - self._losses(self._features[:, self.survey.last_stage :])
        return bool(gains.mean() + 2 * _standard_error(gains) < _WORTH_THE_BYTES * short.mean() + 0.01)

    @cached_property
    def _features(self) -> Features:
        return self.survey.features[self.survey.rows(self.sample.pictures)]

    @cached_property
    def _whole_losses(self) -> Features:
        return self._losses(self._features)

    def _logits(self, *views: Features) -> list[Features]:
        return cross_validated(views[0], self.sample.targets, self.sample.pictures.groups, views)

    def _losses(self, features: Features) -> Features:
        return losses_of(self._logits(features)[0], self.sample.pictures.classes)


def _standard_error(values: Features) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
