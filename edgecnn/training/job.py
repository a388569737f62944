"""Takes a run from its first step, or its checkpoint, to a finished folder."""

import tempfile
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn.data.examples import Examples
from edgecnn.data.split import Pixels
from edgecnn.data.split_policy import SeenPictures
from edgecnn.errors import DivergedError
from edgecnn.exporting.folder import everything_exported
from edgecnn.files import write_files
from edgecnn.listener import Listener
from edgecnn.models.model import Model
from edgecnn.models.preprocessing import choose_preprocessing
from edgecnn.models.runs import CHECKPOINT, MODEL, SEEN, UNFINISHED_RECORD, Run, timestamp
from edgecnn.training.architectures import with_softmax
from edgecnn.training.loop import fit
from edgecnn.training.task import Task
from edgecnn.training.temperature import fit_temperature
from edgecnn.training.tensorboard import LOGS, Board, earlier_logs
from edgecnn.training.trainer import Trainer
from edgecnn_converters.io_spec import IOSpec


@dataclass(frozen=True, eq=False, kw_only=True)
class _TrainedNet(Model):
    trainer: Trainer

    def predict(self, images: Pixels) -> NDArray[np.float32]:
        return np.asarray(self.io.probabilities(self.trainer.logits(images)))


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
        board = Board(folder / LOGS, trainer, self._train) if tensorboard else None
        try:
            history, kept_step = fit(trainer, run, self._train, self._validation, eval_every, listener, board)
        except DivergedError:
            # Resuming would only diverge again.
            _forget_progress(folder)
            raise

        listener.working("Saving the model")
        images, labels = self._validation.images, self._validation.truth
        assert labels is not None
        model = self.model
        preprocessing = run.preprocessing or choose_preprocessing(model, self._validation.pictures, listener)
        accuracy = next(point.validation_accuracy for point in history if point.step == kept_step)
        if preprocessing == "ink":
            accuracy = replace(model, preprocessing="ink").answer(self._validation.pictures).accuracy or 0.0
        run = replace(
            run,
            history=history,
            kept_step=kept_step,
            parameters=trainer.net.count_params(),
            temperature=fit_temperature(trainer.logits(images), labels),
            preprocessing=preprocessing,
            validation_accuracy=accuracy,
            finished=timestamp(),
        )
        publish_run(run, self._model_bytes(run), self.seen)
        _forget_progress(folder)
        return run

    @property
    def model(self) -> Model:
        run = self._run
        return _TrainedNet(
            name=run.recipe.name,
            io=IOSpec(run.input_shape, run.input_shape, False, len(run.labels), "logits"),
            labels=run.labels,
            preprocessing=run.preprocessing,
            resizes_arrays=True,
            trainer=self._trainer,
        )

    @property
    def seen(self) -> SeenPictures:
        return SeenPictures.of(self._train, self._validation)

    def _model_bytes(self, run: Run) -> bytes:
        """Plain Keras: pixels of 0..255 in, calibrated probabilities out."""
        net = self._trainer.net
        head = net.layers[-1]
        head.set_weights([weights / run.temperature for weights in head.get_weights()])
        with tempfile.TemporaryDirectory() as scratch:
            with_softmax(net, run.input_shape).save(path := Path(scratch, MODEL))
            return path.read_bytes()


def publish_run(run: Run, model: bytes, seen: SeenPictures) -> None:
    """Writes a finished run. Whatever was exported from the model before it goes."""
    files = dict([(run.model_path, model), (run.folder / SEEN, seen.to_bytes()), run.record()])
    write_files(files, remove=[*everything_exported(run.folder), *earlier_logs(run)])


def _forget_progress(folder: Path) -> None:
    for name in (CHECKPOINT, UNFINISHED_RECORD):
        (folder / name).unlink(missing_ok=True)
