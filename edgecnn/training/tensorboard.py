"""Event files for TensorBoard."""

from datetime import datetime
from pathlib import Path

import numpy as np
import tensorflow as tf

from edgecnn.data.examples import Examples
from edgecnn.listener import Evaluation
from edgecnn.models.runs import Run
from edgecnn.training.trainer import Trainer

LOGS = "tensorboard"


def earlier_logs(run: Run) -> list[Path]:
    """Those of a training that this run replaces."""
    started = datetime.fromisoformat(run.started).timestamp()
    return [path for path in (run.folder / LOGS).glob("events.out.tfevents.*") if path.stat().st_mtime < started]


class Board:
    def __init__(self, folder: Path, trainer: Trainer, train: Examples) -> None:
        self._writer = tf.summary.create_file_writer(str(folder))
        images = np.asarray(train.images[:8])
        with self._writer.as_default():
            tf.summary.graph(tf.function(trainer.net).get_concrete_function(images.astype(np.float32)).graph)
            tf.summary.image("input", images, step=0, max_outputs=len(images))

    def add(self, evaluation: Evaluation) -> None:
        with self._writer.as_default(step=evaluation.step):
            tf.summary.scalar("loss", evaluation.loss)
            tf.summary.scalar("validation_accuracy", evaluation.validation_accuracy)
        self._writer.flush()
