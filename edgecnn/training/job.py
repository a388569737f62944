"""Takes a run from its first step, or its checkpoint, to a finished folder."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import tensorflow as tf

from edgecnn.data.examples import Examples
from edgecnn.errors import DivergedError
from edgecnn.files import replacing
from edgecnn.listener import Listener
from edgecnn.metrics.predictions import Predictions
from edgecnn.models.preprocessing import choose_preprocessing
from edgecnn.models.runs import CHECKPOINT, UNFINISHED_RECORD, Run, timestamp
from edgecnn.training.architectures import with_softmax
from edgecnn.training.loop import fit
from edgecnn.training.task import Task
from edgecnn.training.temperature import fit_temperature
from edgecnn.training.tensorboard import Board
from edgecnn.training.trainer import Trainer


class TrainingJob:
    def __init__(self, run: Run, train: Examples, validation: Examples) -> None:
        """Builds the net, which can still refuse the data, and writes nothing."""
        versions = {name: version(name) for name in ("edgecnn", "keras", "numpy")}
        self._run = replace(run, versions={"python": python_version(), "tensorflow": tf.__version__, **versions})
        self._train, self._validation = train, validation
        self._trainer = Trainer(run.recipe, Task.of(train), run.seed)

    def complete(
        self, folder: Path, *, resume: bool, eval_every: int | None, tensorboard: bool, listener: Listener
    ) -> Run:
        run, trainer = replace(self._run, folder=folder), self._trainer
        if not resume:
            _forget_progress(folder)
        run.save()
        board = Board(folder / "tensorboard", trainer, self._train) if tensorboard else None
        try:
            history, kept_step = fit(trainer, run, self._train, self._validation, eval_every, listener, board)
        except DivergedError:
            # Resuming would only diverge again.
            _forget_progress(folder)
            raise

        listener.working("Saving the model")
        images, labels = self._validation.images, self._validation.truth
        assert labels is not None
        run = replace(
            run,
            history=history,
            kept_step=kept_step,
            parameters=trainer.net.count_params(),
            temperature=fit_temperature(trainer.logits(images), labels),
            preprocessing=run.preprocessing or choose_preprocessing(run.data, images, labels, trainer.logits),
            finished=timestamp(),
        )
        self._save_model(run)
        run.save()
        _forget_progress(folder)
        return run

    def answer(self, examples: Examples) -> Predictions:
        probabilities = tf.nn.softmax(self._trainer.logits(examples.images)).numpy()
        return Predictions(examples.labels, examples.pictures, examples.images, probabilities)

    def _save_model(self, run: Run) -> None:
        """Plain Keras: pixels of 0..255 in, calibrated probabilities out."""
        net = self._trainer.net
        head = net.layers[-1]
        head.set_weights([weights / run.temperature for weights in head.get_weights()])
        with replacing(run.model_path) as draft:
            with_softmax(net).save(draft)


def _forget_progress(folder: Path) -> None:
    for name in (CHECKPOINT, UNFINISHED_RECORD):
        (folder / name).unlink(missing_ok=True)
