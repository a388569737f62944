"""From what the user names as MODEL and DATA to the source model, and the images to judge it by."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data import Dataset, Split, open_data
from edgecnn.errors import DataError, UsageError
from edgecnn.files import StrPath
from edgecnn.identify import identify
from edgecnn.ink_choice import choose_preprocessing
from edgecnn.labels import LabelsOption, name_numbered_classes, read_labels
from edgecnn.listener import Listener
from edgecnn.runs import MODEL, UNFINISHED_RECORD, Run, is_run, latest_run
from edgecnn.splits import Splits
from edgecnn.tensorflow_setup import require_tensorflow
from edgecnn_converters.scaling import RAW_PIXELS, Scale
from edgecnn_runtime.card import ModelCard, Preprocessing, Shape
from edgecnn_runtime.errors import ModelFileError

if TYPE_CHECKING:
    from edgecnn_converters.source import SourceModel

# A model that arrives trained needs images only to calibrate, so most of an unsplit set can go to the verdict.
_TEST_SHARE = 0.7


@dataclass(frozen=True)
class Origin:
    """A model and its data, checked as far as is possible before TensorFlow starts."""

    model: Any
    """A path, or a live Keras model."""
    run: Run | None
    dataset: Dataset | None
    scale: Scale | None
    labels: tuple[str, ...] | None
    image_size: int | None
    allow_code: bool

    @classmethod
    def find(
        cls,
        model: Any,
        data: StrPath | Dataset | None,
        listener: Listener,
        *,
        scale: str | None = None,
        labels: LabelsOption | None = None,
        image_size: int | None = None,
        allow_code: bool = False,
        needs_data: bool = True,
    ) -> Self:
        """With no model, the last finished run. With no data, a run's own."""
        if model is None:
            model = latest_run(finished=True).folder
            listener.note(f"Using the last finished training, {model}.")
        run = _run_of(Path(model)) if isinstance(model, str | os.PathLike) else None
        given_scale = None if scale is None else Scale.parse(scale)
        given_labels = None if labels is None else read_labels(labels)
        if run and given_scale not in (None, RAW_PIXELS):
            raise UsageError(f"{run.folder} has its scaling inside. Leave --scale out.")
        dataset = data if data is None or isinstance(data, Dataset) else open_data(data)
        if run and dataset is None and needs_data:
            dataset = _data_of(run)
        for note in dataset.notes if dataset else ():
            listener.note(note)
        # A model that was shrunk with --labels keeps those names for the classes of the same data.
        names = given_labels or (
            run.labels if run and dataset and dataset.fingerprint == run.data_fingerprint else None
        )
        if dataset and names:
            dataset = name_numbered_classes(dataset, names)
        if run:
            model, given_scale, given_labels = run.model_path, RAW_PIXELS, given_labels or run.labels
        if dataset and given_labels:
            dataset.for_labels(given_labels)
        origin = cls(model, run, dataset, given_scale, given_labels, image_size, allow_code)
        if run and dataset:
            origin.pixels(dataset.held_out.take([0]), run.input_shape, "resize")
        return origin

    @property
    def has_own_data(self) -> bool:
        """Whether this is a run, with the very data that it was trained on."""
        return bool(self.run and self.dataset and self.dataset.fingerprint == self.run.data_fingerprint)

    def pixels(self, split: Split, shape: Shape, preprocessing: Preprocessing) -> NDArray[np.uint8]:
        # A run may have been trained on its arrays at another --image-size.
        return split.pixels(shape, preprocessing, adapt=self.has_own_data)

    def data_shape(self) -> Shape | None:
        """For a model whose input does not say what size or how many channels its pictures have."""
        if self.image_size:
            return self.dataset.input_shape(self.image_size) if self.dataset else (self.image_size, self.image_size, 3)
        if self.dataset is None:
            return None
        sample = self.dataset.held_out.balanced_sample(50)
        shapes = set(sample.images.shapes(sample.indices))
        return shapes.pop() if len(shapes) == 1 else None

    def splits(self, labels: tuple[str, ...]) -> Splits | None:
        """For an export: a run's own splits, else the user's held-out images for the verdict."""
        dataset = self.dataset
        if dataset is None:
            return None
        if self.has_own_data:
            return Splits.of(dataset.with_splits().for_labels(labels))
        if dataset.train is None:
            dataset = replace(dataset, train=dataset.held_out, validation=None, test=None)
        elif dataset.test is None:
            dataset = replace(dataset, validation=None, test=dataset.validation)
        return Splits.of(dataset.with_splits(_TEST_SHARE).for_labels(labels))

    def held_out(self, labels: tuple[str, ...]) -> Split | None:
        """For eval and parity: data without splits is used whole, unless the model was trained on a part of it."""
        if self.dataset is None:
            return None
        return (self.dataset.with_splits() if self.has_own_data else self.dataset).for_labels(labels).held_out

    def open(self, preprocessing: Preprocessing | None, listener: Listener) -> "SourceModel":
        """Loads the model. With no `preprocessing`, it is the run's, or is chosen by measurement."""
        require_tensorflow("Reading a Keras model")
        listener.working("Loading the model")
        from edgecnn_converters.loading import load_model
        from edgecnn_converters.source import SourceModel, find_contract, predict_with

        loaded = load_model(self.model, allow_code=self.allow_code)
        contract = find_contract(loaded, self.run.input_shape if self.run else self.data_shape())
        preprocessing = preprocessing or (self.run.preprocessing if self.run else None)
        if preprocessing == "ink" and contract.shape[2] != 1:
            raise UsageError(f"--preprocess ink is for grey models, and {loaded.name} takes colour.")
        predict = partial(predict_with, loaded, contract)
        scale, labels = identify(
            loaded.name, contract, predict, self.dataset, self.scale, self.labels, preprocessing or "resize", listener
        )
        if preprocessing is None and contract.shape[2] == 1 and self.dataset and (splits := self.splits(labels)):
            images = self.pixels(splits.validation, contract.shape, "resize")
            preprocessing = choose_preprocessing(
                self.dataset.source, images, splits.validation.labels, partial(predict, scale)
            )
        card = ModelCard(labels, contract.shape, preprocessing or "resize", source=loaded.fingerprint)
        return SourceModel(loaded, contract, scale, card)


def _run_of(path: Path) -> Run | None:
    if not path.exists():
        raise ModelFileError(f"{path} does not exist. Give a run folder, a .keras or .h5 file, or a SavedModel folder.")
    folder = path.parent if path.name == MODEL else path
    if is_run(folder):
        return Run.open(folder)
    if (path / UNFINISHED_RECORD).exists():
        raise ModelFileError(
            f"The training in {path} has not finished. Go on with: edgecnn train --resume --out {path}"
        )
    return None


def _data_of(run: Run) -> Dataset:
    try:
        dataset = open_data(run.data)
    except DataError as error:
        raise DataError(f"The data that {run.folder} was trained on cannot be read, so give --data. {error}") from error
    if dataset.fingerprint != run.data_fingerprint:
        raise DataError(
            f"{run.data} has changed since {run.folder} was trained on it. To use it anyway, give it as --data."
        )
    return dataset
