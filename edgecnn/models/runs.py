"""The run folder: a trained model, and the record of how it was made."""

import hashlib
import json
import uuid
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from edgecnn.data import Dataset, open_data
from edgecnn.data.split_policy import SeenPictures
from edgecnn.errors import DataError, OutputError, UsageError
from edgecnn.files import write_file
from edgecnn.listener import Evaluation, Listener
from edgecnn.models.recipe import Recipe
from edgecnn_runtime.card import Preprocessing, Shape, has_card, read_card
from edgecnn_runtime.errors import ModelFileError, first_line

RUN_VERSION = 3
RUNS = Path("runs")
RECORD = "run.json"
MODEL = "model.keras"
REPORT = "report.html"
SEEN = "pictures.npz"
# Apart from the finished record, so that a model that is being replaced stays whole until its successor is done.
UNFINISHED_RECORD = "training.json"
CHECKPOINT = "checkpoint.npz"


@dataclass(frozen=True)
class Run:
    folder: Path
    recipe: Recipe
    seed: int
    data: str
    data_fingerprint: str
    labels: tuple[str, ...]
    input_shape: Shape
    preprocessing: Preprocessing | None
    """None until training has measured which suits the data."""
    versions: dict[str, str]
    started: str
    finished: str | None = None
    parameters: int = 0
    history: tuple[Evaluation, ...] = ()
    kept_step: int = 0
    validation_accuracy: float = 0.0
    """Of the kept weights, through the preprocessing."""
    temperature: float = 1.0
    unsure_below: float = 0.0
    """0 in a run of version 1, whose threshold is chosen on export."""
    teacher: str | None = None
    """The fingerprint of the model that `shrink` distilled this one from."""

    @property
    def model_path(self) -> Path:
        return self.folder / MODEL

    @property
    def seconds(self) -> float:
        return self.history[-1].seconds

    def open_data(self, listener: Listener) -> Dataset:
        try:
            dataset = open_data(self.data)
        except DataError as error:
            raise DataError(
                f"The data that {self.folder} was trained on cannot be read, so give --data. {error}"
            ) from error
        if dataset.fingerprint != self.data_fingerprint:
            changed, seen = (
                f"{self.data} has changed since {self.folder} was trained on it",
                self.seen_pictures(dataset),
            )
            if not (seen and seen.include_any_of(dataset)):
                raise DataError(f"{changed}. To use it anyway, give it as --data.")
            listener.note(f"{changed}. Only pictures that the model has not seen are used to test it.")
        return dataset

    def seen_pictures(self, dataset: Dataset) -> SeenPictures | None:
        """None for a run of version 1, which knows its pictures only by their places in data that has not changed."""
        if (self.folder / SEEN).exists():
            return SeenPictures.read(self.folder / SEEN)
        return SeenPictures.of_version_1(dataset) if dataset.fingerprint == self.data_fingerprint else None

    def save(self) -> None:
        write_file(*self.record())

    def record(self) -> tuple[Path, bytes]:
        fields = asdict(self)
        del fields["folder"]
        path = self.folder / _record_name(finished=bool(self.finished))
        return path, json.dumps({"run_version": RUN_VERSION, **fields}, indent=1).encode() + b"\n"

    @classmethod
    def open(cls, folder: Path, *, finished: bool = True) -> Self:
        path = folder / _record_name(finished)
        try:
            fields = json.loads(path.read_bytes())
            if fields.pop("run_version") > RUN_VERSION:
                raise ModelFileError(f"{folder} was made by a later edgecnn. Upgrade edgecnn.")
            fields["recipe"] = Recipe(**{"architecture": fields["recipe"]["name"], **fields["recipe"]})
            fields["history"] = tuple(Evaluation(**point) for point in fields["history"])
            fields["labels"], fields["input_shape"] = tuple(fields["labels"]), tuple(fields["input_shape"])
            kept = (point.validation_accuracy for point in fields["history"] if point.step == fields["kept_step"])
            fields.setdefault("validation_accuracy", next(kept, 0.0))  # Version 1 has it only in the history.
            return cls(folder, **fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelFileError(f"{path} is damaged: {first_line(error)}.") from error


def is_run(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def run_at(path: Path) -> Run | None:
    """The run whose folder or model this is, or None for any other model."""
    if not path.exists():
        raise ModelFileError(f"{path} does not exist. Give a run folder, a .keras or .h5 file, or a SavedModel folder.")
    folder = path.parent if path.name == MODEL else path
    if is_run(folder):
        return Run.open(folder)
    if (path / UNFINISHED_RECORD).exists():
        raise ModelFileError(
            f"The training in {path} has not finished. Continue it with: edgecnn train --resume --out {path}"
        )
    return None


def run_beside(file: Path) -> Run | None:
    """The run that an exported file was made from, if it lies in that run's folder."""
    if not (is_run(file.parent) and file.is_file() and has_card(content := file.read_bytes())):
        return None
    run, source = Run.open(file.parent), read_card(content, str(file)).source
    return run if holds_model(run.folder, source) else None


def holds_model(folder: Path, source: str | None) -> bool:
    """Whether the folder's model is the one that a card names as its source."""
    return (folder / MODEL).is_file() and hashlib.sha256((folder / MODEL).read_bytes()).hexdigest()[:16] == source


def refuse_to_replace_run(folder: Path) -> None:
    if (folder / MODEL).exists():
        raise OutputError(f"{folder} already holds a trained model. Give another --out, or --force to replace it.")
    if (folder / CHECKPOINT).exists():
        raise OutputError(
            f"{folder} holds an unfinished training. Continue it with --resume, or start anew with --force."
        )


def latest_run(*, finished: bool) -> Run:
    """The run under `runs/` that finished last, or the unfinished one that started last."""
    candidates = [Run.open(path.parent, finished=finished) for path in RUNS.glob(f"*/{_record_name(finished)}")]
    if candidates:
        return max(candidates, key=lambda run: run.finished or run.started)
    if finished:
        raise UsageError(f"There is no finished training under {RUNS}/. Run `edgecnn train` first, or name a model.")
    raise UsageError(f"There is no unfinished training under {RUNS}/ to resume. Name its folder with --out.")


def new_run_folder(recipe: str) -> Path:
    RUNS.mkdir(exist_ok=True)
    folder = RUNS / f"{recipe}-{datetime.now():%Y%m%d-%H%M%S}"
    try:
        folder.mkdir()
    except FileExistsError:
        # Not mkdtemp, whose folder only its owner may read.
        (folder := RUNS / f"{folder.name}-{uuid.uuid4().hex[:8]}").mkdir()
    return folder


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _record_name(finished: bool) -> str:
    return RECORD if finished else UNFINISHED_RECORD
