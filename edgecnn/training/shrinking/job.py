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
from edgecnn.training.from_scratch import FromScratch
from edgecnn.training.job import TrainingJob, publish_run
from edgecnn.training.pretrained.choice import with_choices
from edgecnn.training.pretrained.fine_tuning import FineTuning
from edgecnn.training.pretrained.survey import Survey
from edgecnn.training.shrinking.result import ShrinkResult
from edgecnn.training.shrinking.students import (
    int8_bytes,
    is_worth_training,
    smaller_students,
    weights_of,
    widest_student,
)
from edgecnn.training.task import LEAST_PHOTO_SIDE, Task, holds_photos
from edgecnn_runtime.card import ModelCard

_SHARE_OF_LABELS = 0.5
# Below this no pretrained student is smaller, so none has to be downloaded to find that out.
_LEAST_PHOTO_WEIGHTS = 1_000_000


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
                f"{len(splits.validation):,} of the test images serve to choose a net, and are left out of its verdict."
            )
        listener.working("Running the original")
        self._lessons, self._validation = (
            _lessons_from(original.answer(splits.train)),
            original.answer(splits.validation),
        )
        self._test = request.answer_test(original, splits)
        self._task = Task.of(self._lessons)

    def complete(
        self, scratch: Recipe, pretrained: Recipe, folder: Path | None, budget: float, max_size: int | None, force: bool
    ) -> ShrinkResult:
        task, weights = self._task, self._source_weights
        if students := self._pretrained_students(pretrained, max_size):
            reason = ""
        elif max_size is None:
            students = smaller_students(scratch, task, weights)
            reason = f"With {weights:,} weights, the model is already as small as the nets that it could become."
        else:
            students = list(filter(None, [widest_student(scratch, task, self._card, weights, max_size)]))
            reason = f"No net that is smaller than the model fits into {max_size:,} bytes."
        for student in students:
            job = self._job_of(student)
            with tempfile.TemporaryDirectory() as drafts:
                run = job.complete(
                    Path(drafts), resume=False, eval_every=None, tensorboard=False, listener=self._listener
                )
                counts = PairedCounts.of(self._validation, job.model.answer(self._validation.pictures))
                what = "loses" if self._validation.truth is not None else "changes"
                trial = f"A net of {weights_of(student, task):,} weights {what} {counts.drop:.2%} on validation images."
                self._listener.note(trial)
                if max_size is not None or _holds(counts, budget, self._validation.truth is not None):
                    result = self._verdict(student, job.model.answer(self._test.pictures), budget)
                    keep = max_size is not None or result.verdict != "fail"
                    return replace(result, run=_publish(run, job.seen, folder, force)) if keep else result
            reason = f"No smaller net holds the budget. {trial} Allow more with --max-drop, or give --max-size."
        return ShrinkResult(verdict="fail", reason=reason, source_weights=weights)

    def _is_for_photos(self, dataset: Dataset) -> bool:
        height, width, channels = self._card.input_shape
        is_large = min(height, width) >= LEAST_PHOTO_SIDE and self._source_weights >= _LEAST_PHOTO_WEIGHTS
        return is_large and (channels == 3 or holds_photos(dataset))

    def _pretrained_students(self, recipe: Recipe, max_size: int | None) -> list[Recipe]:
        """A net trained from scratch cannot match a model of photos, so that is only for where this is too large."""
        if not self._survey:
            return []
        is_smaller = is_worth_training(recipe, self._task, self._source_weights)
        return [recipe] if is_smaller and (max_size is None or self._bytes_of(recipe) <= max_size) else []

    def _card_of(self, student: Recipe) -> ModelCard:
        if student.image_size is None:
            return self._card
        return replace(self._card, input_shape=(student.image_size, student.image_size, self._card.input_shape[2]))

    def _bytes_of(self, student: Recipe) -> int:
        card = self._card_of(student)
        return int8_bytes(student, replace(self._task, shape=card.input_shape), card)

    def _job_of(self, student: Recipe) -> TrainingJob:
        card, parts = self._card_of(student), [self._lessons, _lessons_from(self._validation)]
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
        run = with_choices(replace(run, preprocessing=None), self._survey, parts[0].pictures, False, self._listener)
        train, validation = (
            replace(
                part, images=self._survey.read(part.pictures, run.input_shape, run.preprocessing or "resize").images
            )
            for part in parts
        )
        return TrainingJob(FineTuning(run, train, validation), self._dataset)

    def _verdict(self, student: Recipe, given: Predictions, budget: float) -> ShrinkResult:
        return ShrinkResult(
            **vars(judge(Comparison(self._test, given, budget, retrained=True))),
            source_weights=self._source_weights,
            weights=weights_of(student, self._task),
            bytes=self._bytes_of(student),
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
