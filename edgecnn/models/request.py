"""What the user names as MODEL and DATA, checked as far as is possible before TensorFlow starts."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from edgecnn.data import Dataset, open_data
from edgecnn.data.labels import LabelsOption, name_numbered_classes, read_labels
from edgecnn.data.split_policy import Purpose, Splits, split_data
from edgecnn.errors import UsageError
from edgecnn.files import StrPath
from edgecnn.listener import Listener
from edgecnn.models.runs import Run, latest_run, run_at
from edgecnn_converters.conventions import RAW_PIXELS, InputConvention
from edgecnn_runtime.card import Shape


@dataclass(frozen=True)
class ModelRequest:
    model: Any
    """A path, or a live Keras model."""
    run: Run | None
    dataset: Dataset | None
    convention: InputConvention | None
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
        run = run_at(Path(model)) if isinstance(model, str | os.PathLike) else None
        convention = None if scale is None else InputConvention.parse(scale)
        given_labels = None if labels is None else read_labels(labels)
        if run and convention not in (None, RAW_PIXELS):
            raise UsageError(f"{run.folder} has its scaling inside. Leave --scale out.")
        dataset = data if data is None or isinstance(data, Dataset) else open_data(data)
        if run and dataset is None and needs_data:
            dataset = run.open_data()
        for note in dataset.notes if dataset else ():
            listener.note(note)
        # A model that was shrunk with --labels keeps those names for the classes of the same data.
        names = given_labels or (
            run.labels if run and dataset and dataset.fingerprint == run.data_fingerprint else None
        )
        if dataset and names:
            dataset = name_numbered_classes(dataset, names)
        if run:
            model, convention, given_labels = run.model_path, RAW_PIXELS, given_labels or run.labels
        if dataset and given_labels:
            dataset.for_labels(given_labels)
        request = cls(model, run, dataset, convention, given_labels, image_size, allow_code)
        if run and dataset:
            dataset.held_out.take([0]).pixels(run.input_shape, adapt=request.has_own_data)
        return request

    @property
    def has_own_data(self) -> bool:
        """Whether this is a run, with the very data that it was trained on."""
        return bool(self.run and self.dataset and self.dataset.fingerprint == self.run.data_fingerprint)

    def data_shape(self) -> Shape | None:
        """For a model whose input does not say what size or how many channels its pictures have."""
        if self.image_size:
            return self.dataset.input_shape(self.image_size) if self.dataset else (self.image_size, self.image_size, 3)
        if self.dataset is None:
            return None
        sample = self.dataset.held_out.balanced_sample(50)
        shapes = set(sample.images.shapes(sample.indices))
        return shapes.pop() if len(shapes) == 1 else None

    def splits(self, labels: tuple[str, ...], purpose: Purpose) -> Splits | None:
        """With the classes numbered as `labels` numbers them. None without data."""
        if self.dataset is None:
            return None
        splits = split_data(self.dataset, purpose, self.has_own_data)
        return Splits(*(self.dataset.renumber(split, labels) for split in splits))
