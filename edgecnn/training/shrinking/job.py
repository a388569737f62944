"""Trains students, chooses one on validation images, and gives it one verdict on test images."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgecnn.data import Dataset
from edgecnn.data.split_policy import DISTILLING, SeenPictures
from edgecnn.files import locked
from edgecnn.listener import Listener
from edgecnn.metrics.paired import PairedCounts
from edgecnn.metrics.predictions import Predictions
from edgecnn.models.original import Original
from edgecnn.models.recipe import Recipe
from edgecnn.models.request import ModelRequest
from edgecnn.models.runs import Run, new_run_folder, refuse_to_replace_run, timestamp
from edgecnn.parity.checks import judge
from edgecnn.parity.comparison import Comparison
from edgecnn.training.budgets import Search, weights_of
from edgecnn.training.from_scratch import FromScratch
from edgecnn.training.job import TrainingJob, publish_run
from edgecnn.training.pretrained.choice import with_choices
from edgecnn.training.pretrained.fine_tuning import FineTuning
from edgecnn.training.pretrained.survey import Survey
from edgecnn.training.shrinking.result import ShrinkResult
from edgecnn.training.task import LEAST_PHOTO_SIDE, Task, holds_photos

_SHARE_OF_LABELS = 0.5
# Below this no pretrained student is smaller, so none has to be downloaded to find that out.
_LEAST_PHOTO_WEIGHTS = 100_000
# Each has about twice the weights of the one before.
_WIDTHS = (0.375, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)
_LEAST_GAIN = 1.5


class ShrinkJob:
    def __init__(
        self, request: ModelRequest, original: Original, seed: int, weights: str | None, listener: Listener
    ) -> None:
        self._card, self._seed, self._listener = original.card, seed, listener
        kernels = (node.kernel for node in original.graph.nodes())
        self._source_weights = sum(kernel.size for kernel in kernels if kernel is not None)
        assert request.dataset
        self._survey = Survey.of(request.dataset, weights, listener) if self._is_for_photos(request.dataset) else None
        known = request.seen.groups if request.seen else None
        self._dataset = dataset = self._survey.dataset if self._survey else request.dataset.grouped(known)
        splits = replace(request, dataset=dataset).splits(original.labels, DISTILLING)
        assert splits
        if dataset.test and splits.validation.images is dataset.test.images:
            listener.note(
                f"{len(splits.validation):,} of the test images are used to choose a net, and only the rest judge it."
            )
        listener.working("Running the original")
        self._lessons, self._validation = (
            _lessons_from(original.answer(splits.train)),
            original.answer(splits.validation),
        )
        self._test = request.answer_test(original, splits)
        self._task = Task.of(self._lessons)
        self._search = Search(self._task, self._card, self._source_weights)

    def complete(
        self, scratch: Recipe, pretrained: list[Recipe], folder: Path | None, budget: float, force: bool
    ) -> ShrinkResult:
        task, weights, has_budget = self._task, self._source_weights, scratch.has_budget
        # A net trained from scratch cannot match a model of photos, so that is only for where no other is small enough.
        pretrained = pretrained if self._survey else []
        if has_budget:
            fitting = self._search.fitting(pretrained or [scratch]) or self._search.fitting([scratch])
            students, rivals = fitting[:1], fitting[1:]
            reason = "" if fitting else f"{self._search.shortfall()} It must also be smaller than the model."
        else:
            smaller = [replace(scratch, width=width) for width in _WIDTHS]
            students = next(([each] for each in pretrained if self._is_worth_training(each)), [])
            students, rivals = students or list(filter(self._is_worth_training, smaller)), []
            reason = f"With {weights:,} weights, the model is already about as small as edgecnn's smallest net."
        for student in students:
            job = self._job_of(student, rivals)
            student = job.run.recipe
            with tempfile.TemporaryDirectory() as drafts:
                run = job.complete(
                    Path(drafts), resume=False, eval_every=None, tensorboard=False, listener=self._listener
                )
                counts = PairedCounts.of(self._validation, job.model.answer(self._validation.pictures))
                what = "loses" if self._validation.truth is not None else "changes"
                trial = f"A net of {weights_of(student, task):,} weights {what} {counts.drop:.2%} on validation images."
                self._listener.note(trial)
                if has_budget or _holds(counts, budget, self._validation.truth is not None):
                    result = self._verdict(student, job.model.answer(self._test.pictures), budget)
                    keep = has_budget or result.verdict != "fail"
                    return replace(result, run=_publish(run, job.seen, folder, force)) if keep else result
            reason = f"No smaller net is accurate enough. {trial} Allow more with --max-drop, or give --max-size."
        return ShrinkResult(verdict="fail", reason=reason, source_weights=weights)

    def _is_for_photos(self, dataset: Dataset) -> bool:
        height, width, channels = self._card.input_shape
        is_large = min(height, width) >= LEAST_PHOTO_SIDE and self._source_weights >= _LEAST_PHOTO_WEIGHTS
        return is_large and (channels == 3 or holds_photos(dataset))

    def _is_worth_training(self, student: Recipe) -> bool:
        return weights_of(student, self._task) * _LEAST_GAIN <= self._source_weights

    def _job_of(self, student: Recipe, rivals: list[Recipe]) -> TrainingJob:
        card, parts = self._card, [self._lessons, _lessons_from(self._validation)]
        run = Run(
            folder=Path(),
            recipe=student,
            seed=self._seed,
            data=self._dataset.source,
            data_fingerprint=self._dataset.fingerprint,
            labels=card.labels,
            input_shape=card.input_shape,
            preprocessing=card.preprocessing,
            versions={},
            started=timestamp(),
            teacher=card.source,
        )
        if not (student.is_pretrained and self._survey):
            return TrainingJob(FromScratch(run, *parts), self._dataset)
        run = with_choices(
            replace(run, preprocessing=None), self._survey, parts[0].pictures, rivals, False, self._listener
        )
        run = replace(run, input_shape=run.recipe.input_shape(card.input_shape))
        train, validation = (
            replace(
                part, images=self._survey.read(part.pictures, run.input_shape, run.preprocessing or "resize").images
            )
            for part in parts
        )
        return TrainingJob(FineTuning(run, train, validation, self._survey), self._dataset)

    def _verdict(self, student: Recipe, given: Predictions, budget: float) -> ShrinkResult:
        return ShrinkResult(
            **vars(judge(Comparison(self._test, given, budget, retrained=True))),
            source_weights=self._source_weights,
            weights=weights_of(student, self._task),
            bytes=self._search.cost(student).size,
        )


def _lessons_from(original: Predictions) -> Predictions:
    if original.truth is None:
        return replace(original, pictures=replace(original.pictures, labels=original.answers))
    # With labels, a student can learn what the original got wrong.
    targets = original.probabilities * (1 - _SHARE_OF_LABELS)
    targets[np.arange(len(targets)), original.truth] += _SHARE_OF_LABELS
    return replace(original, probabilities=targets)


def _holds(counts: PairedCounts, budget: float, labelled: bool) -> bool:
    """With a margin, since taking the first net that meets the budget favours one that met it by chance."""
    return counts.drop <= 0 or counts.upper_bound <= budget / 2 if labelled else counts.drop <= budget


def _publish(draft: Run, seen: SeenPictures, folder: Path | None, force: bool) -> Run:
    run = replace(draft, folder=folder or new_run_folder("shrunk"))
    with locked(run.folder):
        if not force:
            refuse_to_replace_run(run.folder)
        publish_run(run, draft.model_path.read_bytes(), seen)
    return run
