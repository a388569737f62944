"""Trains students, chooses one on validation images, and gives it one verdict on test images."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgecnn.answers import Answers
from edgecnn.data import Split
from edgecnn.files import locked, write_file
from edgecnn.listener import Listener
from edgecnn.original import Origin
from edgecnn.parity.statistics import PairedCounts
from edgecnn.parity.verdict import judge
from edgecnn.runs import Run, new_run_folder, refuse_to_replace_run, timestamp
from edgecnn.shrinking.result import ShrinkResult
from edgecnn.shrinking.students import int8_bytes, smaller_students, weights_of, widest_student
from edgecnn.splits import Examples, Splits
from edgecnn.training.job import TrainingJob
from edgecnn.training.recipes import Recipe
from edgecnn.training.task import Task
from edgecnn_converters.source import SourceModel

_SHARE_OF_LABELS = 0.5


class ShrinkJob:
    def __init__(self, origin: Origin, source: SourceModel, recipe: Recipe, seed: int, listener: Listener) -> None:
        self._origin, self._source, self._listener = origin, source, listener
        dataset, card = origin.dataset, source.card
        assert dataset
        splits = Splits.of(dataset.with_splits().for_labels(card.labels))
        if not origin.has_own_data and dataset.validation is None and dataset.test is not None:
            # The original has probably learned all the training images, and no student could match it on those.
            test, validation = splits.test.divide(len(splits.test) // 3, seed=0)
            splits = Splits(splits.train, validation or splits.validation, test)
            listener.note(
                f"{len(validation):,} of the test images serve to choose a net, and are left out of its verdict."
            )
        listener.working("Asking the original")
        taught, self._validation, self._test = map(self._ask_original, splits)
        self._lessons = _lessons_from(taught)
        self._task = Task.of(taught.images, card.labels)
        self._source_weights = sum(node.kernel.size for node in source.graph.nodes() if node.kernel is not None)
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
        recipe, task, card, weights = self._run.recipe, self._task, self._source.card, self._source_weights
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
                counts = _counts(self._validation, job.answers(self._validation.images))
                what = "loses" if self._validation.truth is not None else "changes"
                trial = f"A net of {weights_of(student, task):,} weights {what} {counts.drop:.2%} on validation images."
                self._listener.note(trial)
                if max_size is not None or _holds(counts, budget, self._validation.truth is not None):
                    result = self._verdict(student, job.answers(self._test.images), budget)
                    keep = max_size is not None or result.verdict != "fail"
                    return replace(result, run=_publish(run, folder, force)) if keep else result
            reason = f"No smaller net holds the budget. {trial} Allow more with --max-drop, or give --max-size."
        return ShrinkResult("fail", reason, weights)

    def _ask_original(self, split: Split) -> Answers:
        card = self._source.card
        images = self._origin.pixels(split, card.input_shape, card.preprocessing)
        return Answers(card.labels, images, split.labels, self._source.predict(images))

    def _verdict(self, student: Recipe, given: NDArray[np.intp], budget: float) -> ShrinkResult:
        truth, original = self._test.truth, self._test.probabilities.argmax(axis=1)
        return ShrinkResult(
            *judge(_counts(self._test, given), budget, labelled=truth is not None),
            source_weights=self._source_weights,
            weights=weights_of(student, self._task),
            bytes=int8_bytes(student, self._task, self._source.card),
            images=len(given),
            source_accuracy=None if truth is None else float(np.mean(original == truth)),
            accuracy=None if truth is None else float(np.mean(given == truth)),
            disagreements=int(np.sum(given != original)),
        )


def _lessons_from(original: Answers) -> Examples:
    if original.truth is None:
        return Examples(original.images, original.probabilities.argmax(axis=1), original.probabilities)
    # With labels, a student can learn what the original got wrong.
    targets = original.probabilities * (1 - _SHARE_OF_LABELS)
    targets[np.arange(len(targets)), original.truth] += _SHARE_OF_LABELS
    return Examples(original.images, original.truth, targets)


def _counts(original: Answers, given: NDArray[np.intp]) -> PairedCounts:
    return PairedCounts.of(original.probabilities.argmax(axis=1), given, original.truth)


def _holds(counts: PairedCounts, budget: float, labelled: bool) -> bool:
    """With room to spare, since taking the first that holds favours the lucky."""
    return counts.drop <= 0 or counts.upper_bound <= budget / 2 if labelled else counts.drop <= budget


def _publish(draft: Run, folder: Path | None, force: bool) -> Run:
    run = replace(draft, folder=folder or new_run_folder("shrunk"))
    with locked(run.folder):
        if not force:
            refuse_to_replace_run(run.folder)
        write_file(run.model_path, draft.model_path.read_bytes())
        run.save()
    return run
