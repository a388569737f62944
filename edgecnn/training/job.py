"""Takes a run from its first step, or its checkpoint, to a finished folder."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn.data import Dataset
from edgecnn.data.arrays import split_of
from edgecnn.data.groups import Groups
from edgecnn.data.joined import join
from edgecnn.data.split import Pixels
from edgecnn.data.split_policy import SeenPictures
from edgecnn.errors import DivergedError
from edgecnn.exporting.folder import everything_exported
from edgecnn.files import write_files
from edgecnn.listener import Listener
from edgecnn.metrics.coverage import choose_threshold
from edgecnn.models.model import Model
from edgecnn.models.preprocessing import choose_preprocessing
from edgecnn.models.runs import CHECKPOINT, MODEL, SEEN, UNFINISHED_RECORD, Run, timestamp
from edgecnn.training.inference import inference_of
from edgecnn.training.loop import fit
from edgecnn.training.method import Method
from edgecnn.training.temperature import fit_temperature
from edgecnn.training.tensorboard import LOGS, Board, earlier_logs
from edgecnn_converters.io_spec import IOSpec


@dataclass(frozen=True, eq=False, kw_only=True)
class _TrainedNet(Model):
    infer: Callable[[Pixels], NDArray[np.float32]]

    def predict(self, images: Pixels) -> NDArray[np.float32]:
        return self.infer(images)


class TrainingJob:
    model: Model
    """The finished net, once `complete` has returned."""

    def __init__(self, method: Method, grouped: Dataset) -> None:
        groups, self.run = Groups.of(join(*grouped.splits())), method.run
        self._method, self.seen = method, SeenPictures.of(method.train, method.validation, groups)
        if method.learns_validation:
            self.seen = replace(self.seen, train=np.unique(self.seen.all))

    def complete(
        self, folder: Path, *, resume: bool, eval_every: int | None, tensorboard: bool, listener: Listener
    ) -> Run:
        method, trainer, validation = self._method, self._method.trainer, self._method.validation
        versions = {name: version(name) for name in ("edgecnn", "keras", "numpy")}
        versions = {"python": python_version(), "tensorflow": tf.__version__, **versions}
        run = replace(method.run, folder=folder, versions=versions)
        if not resume:
            _forget_progress(folder)
        run.save()
        board = Board(folder / LOGS, trainer, method.train) if tensorboard else None
        try:
            history, kept_step = fit(method, folder / CHECKPOINT, eval_every, listener, board)
        except DivergedError:
            # Resuming would only diverge again.
            _forget_progress(folder)
            raise

        listener.working("Saving the model")
        images, truth = validation.images, validation.pictures.classes
        temperature = fit_temperature(trainer.logits(images), truth)
        trainer.set_head([weights / temperature for weights in trainer.net.layers[-1].get_weights()])
        finished, least_threshold = method.finished_net()
        model = _TrainedNet(
            name=run.recipe.name,
            io=IOSpec(run.input_shape, run.input_shape, False, len(run.labels), "probabilities"),
            labels=run.labels,
            resizes_arrays=True,
            infer=inference_of(finished),
        )
        pictures = validation.pictures
        preprocessing = run.preprocessing or choose_preprocessing(model, pictures, listener)
        self.model = replace(model, preprocessing=preprocessing)
        # Only ink may differ from how they were read for training, and large photos are slow to read again.
        answers = self.model.answer(pictures if preprocessing == "ink" else split_of(images, truth))
        if method.learns_validation:
            method.learn_validation()
        run = replace(
            run,
            history=history,
            kept_step=kept_step,
            parameters=trainer.net.count_params(),
            temperature=temperature,
            unsure_below=max(least_threshold, choose_threshold(answers)),
            preprocessing=preprocessing,
            validation_accuracy=answers.accuracy or 0.0,
            finished=timestamp(),
        )
        publish_run(run, _as_bytes(finished), self.seen)
        _forget_progress(folder)
        return run


def _as_bytes(net: Any) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        net.save(path := Path(scratch, MODEL))
        return path.read_bytes()


def publish_run(run: Run, model: bytes, seen: SeenPictures) -> None:
    """Writes a finished run. Whatever was exported from the model before it goes."""
    files = dict([(run.model_path, model), (run.folder / SEEN, seen.to_bytes()), run.record()])
    write_files(files, remove=[*everything_exported(run.folder), *earlier_logs(run)])


def _forget_progress(folder: Path) -> None:
    for name in (CHECKPOINT, UNFINISHED_RECORD):
        (folder / name).unlink(missing_ok=True)
