"""What the user names as MODEL and DATA, checked as far as is possible before TensorFlow starts."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from edgecnn.data import DataOption, Dataset, open_data
from edgecnn.data.labels import LabelsOption, name_numbered_classes, read_labels
from edgecnn.data.split_policy import Purpose, SeenPictures, Splits, split_data
from edgecnn.errors import UsageError
from edgecnn.files import StrPath
from edgecnn.listener import Listener
from edgecnn.metrics.predictions import Predictions
from edgecnn.models.model import Model
from edgecnn.models.model_files import is_model_file
from edgecnn.models.runs import Run, latest_run, run_at, run_beside
from edgecnn_converters.conventions import RAW_PIXELS, InputConvention, conventions_for
from edgecnn_runtime.card import Shape

ModelOption = StrPath | Callable[..., Any]
"""A path, or a live Keras model."""
Channels = Literal["rgb", "bgr"]


@dataclass(frozen=True)
class ModelHints:
    """What the user says of a model that was trained elsewhere."""

    scale: str | None = None
    channels: Channels | None = None
    labels: LabelsOption | None = None
    image_size: int | None = None
    allow_code: bool = False


_NO_HINTS = ModelHints()


@dataclass(frozen=True)
class ModelRequest:
    model: Any
    """A path, or a live Keras model."""
    run: Run | None
    dataset: Dataset | None
    seen: SeenPictures | None
    """None unless the model comes from a run that knows its pictures."""
    conventions: tuple[InputConvention, ...] | None
    """Those that the options leave, or None if there are no such options."""
    labels: tuple[str, ...] | None
    """Those that the user gave."""
    image_size: int | None
    allow_code: bool

    @classmethod
    def find(
        cls,
        model: ModelOption | None,
        data: DataOption | None,
        listener: Listener,
        hints: ModelHints = _NO_HINTS,
        needs_data: bool = True,
    ) -> Self:
        """With no model, the last finished run. With no data, a run's own."""
        if model is None:
            model = latest_run(finished=True).folder
            listener.note(f"Using the last finished training, {model}.")
        run = run_at(Path(model)) if isinstance(model, str | os.PathLike) else None
        conventions = conventions_for(hints.scale, hints.channels) if {hints.scale, hints.channels} != {None} else None
        given_labels = None if hints.labels is None else read_labels(hints.labels)
        if run and RAW_PIXELS not in (conventions or [RAW_PIXELS]):
            raise UsageError(f"{run.folder} has its scaling inside. Leave --scale and --channels out.")
        dataset = data if data is None or isinstance(data, Dataset) else open_data(data)
        if run and dataset is None and needs_data:
            dataset = run.open_data(listener)
        for note in dataset.notes if dataset else ():
            listener.note(note)
        source: Any = run.model_path if run else model
        maker = run_beside(Path(source)) if is_model_file(source) else run
        seen = maker.seen_pictures(dataset) if maker and dataset else None
        request = cls(source, run, dataset, seen, conventions, given_labels, hints.image_size, hints.allow_code)
        if dataset is None:
            return request
        # A model that was shrunk with --labels keeps those names for the classes of the same data.
        if names := given_labels or (maker.labels if maker and request.has_own_data else None):
            request = replace(request, dataset=(dataset := name_numbered_classes(dataset, names)))
        if names := given_labels or (run.labels if run else None):
            dataset.class_numbers(names)
        if run:
            dataset.held_out.take([0]).pixels(run.input_shape, adapt=request.has_own_data)
        return request

    @property
    def data_source(self) -> str | None:
        return self.dataset.source if self.dataset else None

    @cached_property
    def has_own_data(self) -> bool:
        """Whether the data holds pictures that the model is known to have been trained on."""
        return bool(self.seen and self.dataset and self.seen.include_any_of(self.dataset))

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
        splits = split_data(self.dataset, purpose, self.seen)
        train, validation, test = (
            self.dataset.renumber(split, labels) for split in (splits.train, splits.validation, splits.test)
        )
        return Splits(train, validation, test, splits.held_out)

    def answer_test(self, model: Model, splits: Splits) -> Predictions:
        return model.answer(splits.test).without_copies(self.seen.all if self.seen else None)
