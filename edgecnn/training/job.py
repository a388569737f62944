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

from edgecnn.data.arrays import split_of
from edgecnn.data.examples import Examples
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
from edgecnn.training.architectures import with_softmax
from edgecnn.training.inference import features_of, inference_of
from edgecnn.training.loop import fit
from edgecnn.training.pretrained.backbones import BACKBONES
from edgecnn.training.pretrained.familiarity import Familiarity, least_threshold, watched_features, with_doubt
from edgecnn.training.pretrained.scenes import made_up_scenes
from edgecnn.training.task import Task
from edgecnn.training.temperature import fit_temperature
from edgecnn.training.tensorboard import LOGS, Board, earlier_logs
from edgecnn.training.trainer import Trainer
from edgecnn_converters.batches import in_batches
from edgecnn_converters.io_spec import IOSpec

_FAMILIAR_PICTURES, _SCENES = 1_200, 240


@dataclass(frozen=True, eq=False, kw_only=True)
class _TrainedNet(Model):
    infer: Callable[[Pixels], Any]

    def predict(self, images: Pixels) -> NDArray[np.float32]:
        return in_batches(self.infer, images)


class TrainingJob:
    model: Model
    """The finished net, once `complete` has returned."""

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
        images, truth = self._validation.images, self._validation.truth
        assert truth is not None
        temperature = fit_temperature(trainer.logits(images), truth)
        finished = self._finished_net(temperature)
        model = _TrainedNet(
            name=run.recipe.name,
            io=IOSpec(run.input_shape, run.input_shape, False, len(run.labels), "probabilities"),
            labels=run.labels,
            resizes_arrays=True,
            infer=inference_of(finished, run.input_shape),
        )
        pictures = self._validation.pictures
        preprocessing = run.preprocessing or choose_preprocessing(model, pictures, listener)
        self.model = replace(model, preprocessing=preprocessing)
        # Only ink may differ from how they were read for training, and large photos are slow to read again.
        answers = self.model.answer(pictures if preprocessing == "ink" else split_of(images, truth))
        least = least_threshold(len(run.labels)) if run.recipe.is_pretrained else 0.0
        run = replace(
            run,
            history=history,
            kept_step=kept_step,
            parameters=trainer.net.count_params(),
            temperature=temperature,
            unsure_below=max(least, choose_threshold(answers)),
            preprocessing=preprocessing,
            validation_accuracy=answers.accuracy or 0.0,
            finished=timestamp(),
        )
        publish_run(run, _as_bytes(finished), self.seen)
        _forget_progress(folder)
        return run

    @property
    def seen(self) -> SeenPictures:
        return SeenPictures.of(self._train, self._validation)

    def _finished_net(self, temperature: float) -> Any:
        """Plain Keras: pixels of 0..255 in, calibrated probabilities out."""
        trainer, shape = self._trainer, self._run.input_shape
        head = trainer.net.layers[-1]
        head.set_weights([weights / temperature for weights in head.get_weights()])
        if not self._run.recipe.is_pretrained:
            return with_softmax(trainer.net, shape)
        known = self._train.balanced_sample(max(_FAMILIAR_PICTURES, len(self._run.labels)))
        watched = BACKBONES[self._run.recipe.architecture].watched_layers
        parts = known.images, self._validation.images, made_up_scenes(shape, _SCENES)
        features = features_of(trainer.net, watched_features(trainer.net, watched), parts)
        return with_doubt(trainer.net, shape, watched, Familiarity.fit(*features))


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
