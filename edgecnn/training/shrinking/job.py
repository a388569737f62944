"""Trains students, chooses one on validation images, and gives it one verdict on test images."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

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
from edgecnn.training.job import TrainingJob, publish_run
from edgecnn.training.shrinking.result import ShrinkResult
from edgecnn.training.shrinking.students import int8_bytes, smaller_students, weights_of, widest_student
from edgecnn.training.task import Task

_SHARE_OF_LABELS = 0.5


class ShrinkJob:
    def __init__(
        self, request: ModelRequest, original: Original, recipe: Recipe, seed: int, listener: Listener
    ) -> None:
        self._card, self._listener = original.card, listener
        dataset, card, splits = request.dataset, original.card, request.splits(original.labels, DISTILLING)
        assert dataset and splits
        if dataset.test and splits.validation.images is dataset.test.images:
            listener.note(
                f"{len(splits.validation):,} of the test images serve to choose a net, and are left out of its verdict."
            )
        listener.working("Running the original")
        taught, self._validation = original.answer(splits.train), original.answer(splits.validation)
        self._test = request.answer_test(original, splits)
        self._lessons = _lessons_from(taught)
        self._task = Task.of(self._lessons)
        self._source_weights = sum(
            node.kernel.size for node in original.source.graph.nodes() if node.kernel is not None
        )
        self._run = Run(
            folder=Path(),
            recipe=recipe,
            seed=seed,
            data=dataset.source,
            data_fingerprint=dataset.fingerprint,
            labels=card.labels,
            input_shape=card.input_shape,
            preprocessing=card.preprocessing,
            versions={},
            started=timestamp(),
            teacher=card.source,
        )

    def complete(self, folder: Path | None, budget: float, max_size: int | None, force: bool) -> ShrinkResult:
        recipe, task, card, weights = self._run.recipe, self._task, self._card, self._source_weights
        if max_size is None:
            students = smaller_students(recipe, task, weights)
            reason = f"With {weights:,} weights, the model is already as small as the nets that it could become."
        else:
            students = list(filter(None, [widest_student(recipe, task, card, weights, max_size)]))
            reason = f"No net that is smaller than the model fits into {max_size:,} bytes."
        for student in students:
            job = TrainingJob(replace(self._run, recipe=student), self._lessons, _lessons_from(self._validation))
            with tempfile.TemporaryDirectory() as scratch:
                run = job.complete(
                    Path(scratch), resume=False, eval_every=None, tensorboard=False, listener=self._listener
                )
                counts = Comparison(self._validation, job.model.answer(self._validation.pictures), budget).counts
                what = "loses" if self._validation.truth is not None else "changes"
                trial = f"A net of {weights_of(student, task):,} weights {what} {counts.drop:.2%} on validation images."
                self._listener.note(trial)
                if max_size is not None or _holds(counts, budget, self._validation.truth is not None):
                    result = self._verdict(student, job.model.answer(self._test.pictures), budget)
                    keep = max_size is not None or result.verdict != "fail"
                    return replace(result, run=_publish(run, job.seen, folder, force)) if keep else result
            reason = f"No smaller net holds the budget. {trial} Allow more with --max-drop, or give --max-size."
        return ShrinkResult(verdict="fail", reason=reason, source_weights=weights)

    def _verdict(self, student: Recipe, given: Predictions, budget: float) -> ShrinkResult:
        return ShrinkResult(
            **vars(judge(Comparison(self._test, given, budget, retrained=True))),
            source_weights=self._source_weights,
            weights=weights_of(student, self._task),
            bytes=int8_bytes(student, self._task, self._card),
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
