"""The training loop: steps, evaluations and checkpoints."""

import io
import json
import math
import time
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.examples import Examples
from edgecnn.errors import DivergedError, TrainingError
from edgecnn.files import write_file
from edgecnn.listener import Evaluation, Listener
from edgecnn.training.method import Method
from edgecnn.training.optimizers import SCHEDULES
from edgecnn.training.tensorboard import Board
from edgecnn.training.trainer import Trainer

_SECONDS_BETWEEN_CHECKPOINTS = 10.0
_CALM_WARP = 0.4


@dataclass
class Progress:
    """How far a run has come. With the trainer's state, it is all that resuming needs."""

    step: int = 0
    seconds: float = 0.0
    loss_sum: float = 0.0
    history: list[Evaluation] = field(default_factory=list)
    best_weights: list[NDArray[Any]] = field(default_factory=list)

    @property
    def best(self) -> Evaluation:
        return max(reversed(self.history), key=lambda point: point.validation_accuracy)

    def save(self, path: Path, trainer: Trainer) -> None:
        counters = [self.step, self.seconds, self.loss_sum, [asdict(point) for point in self.history]]
        arrays: dict[str, Any] = {f"state{i}": array for i, array in enumerate(trainer.state())}
        arrays |= {f"best{i}": array for i, array in enumerate(self.best_weights)}
        np.savez(file := io.BytesIO(), counters=json.dumps(counters), **arrays)
        write_file(path, file.getvalue())

    @classmethod
    def restore(cls, path: Path, trainer: Trainer) -> Self:
        try:
            with np.load(path) as saved:
                trainer.restore([saved[name] for name in saved if name.startswith("state")])
                step, seconds, loss_sum, history = json.loads(saved["counters"].item())
                best_weights = [saved[name] for name in saved if name.startswith("best")]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise TrainingError(
                f"{path} is damaged or from another release. Delete it to train from the start."
            ) from error
        return cls(step, seconds, loss_sum, [Evaluation(**point) for point in history], best_weights)


def fit(
    method: Method, checkpoint: Path, eval_every: int | None, listener: Listener, board: Board | None
) -> tuple[tuple[Evaluation, ...], int]:
    """Train from the checkpoint, if there is one. Returns the history, and the step whose weights were kept."""
    recipe, trainer, validation, steps = method.run.recipe, method.trainer, method.validation, method.steps
    evaluations = steps * recipe.batch_size // (method.trained_per_validated * len(validation))
    eval_every = eval_every or math.ceil(steps / np.clip(evaluations, 1, 10))
    layers = method.start(listener)
    progress = Progress.restore(checkpoint, trainer) if checkpoint.exists() else Progress()
    listener.training_started(layers, progress.step, steps)

    saved_at = time.monotonic()
    started_at = saved_at - progress.seconds
    for images, targets in method.batches(progress.step):
        rate = recipe.learning_rate * SCHEDULES[recipe.schedule](progress.step, steps)
        is_calm = progress.step >= steps * (1 - recipe.calm_ending)
        loss = trainer.step(images, targets, rate, _CALM_WARP if is_calm else 1.0)
        progress.step += 1
        progress.loss_sum += loss
        if not math.isfinite(loss):
            raise DivergedError(f"The loss became {loss} at step {progress.step:,}. Try a lower --learning-rate.")
        listener.stepped(progress.step, loss)
        if progress.step == steps:
            method.settle()
        if progress.step % eval_every == 0 or progress.step == steps:
            evaluation = _evaluate(trainer, progress, validation, started_at)
            listener.evaluated(evaluation)
            if board:
                board.add(evaluation)
        if time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            progress.seconds = time.monotonic() - started_at
            progress.save(checkpoint, trainer)
            saved_at = time.monotonic()

    kept = choose_checkpoint(progress.best, progress.history[-1], len(validation))
    if kept.step != steps:
        trainer.net.set_weights(progress.best_weights)
    return tuple(progress.history), kept.step


def choose_checkpoint(best: Evaluation, last: Evaluation, images: int) -> Evaluation:
    """The last, unless the best leads by two standard errors: the highest of many noisy scores is mostly luck."""
    variance = sum(point.validation_accuracy * (1 - point.validation_accuracy) for point in (best, last)) / images
    return best if best.validation_accuracy - last.validation_accuracy > 2 * math.sqrt(variance) else last


def _evaluate(trainer: Trainer, progress: Progress, validation: Examples, started_at: float) -> Evaluation:
    logits = trainer.logits(validation.images)
    if not np.isfinite(logits).all():
        raise DivergedError(f"The net's outputs became NaN by step {progress.step:,}. Try a lower --learning-rate.")
    steps_since = progress.step - (progress.history[-1].step if progress.history else 0)
    accuracy = float(np.mean(logits.argmax(axis=1) == validation.truth))
    evaluation = Evaluation(progress.step, time.monotonic() - started_at, progress.loss_sum / steps_since, accuracy)
    progress.history.append(evaluation)
    progress.loss_sum = 0.0
    if progress.best is evaluation:
        progress.best_weights = trainer.net.get_weights()
    return evaluation
