"""An export folder is one consistent set: each file in it is of one model, and passes the reference beside it."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self, get_args

import numpy as np

from edgecnn.errors import DataError, OutputError
from edgecnn.exporting.c_array import SOURCES, is_our_source
from edgecnn.exporting.options import Input, file_name
from edgecnn.files import write_files
from edgecnn.listener import Listener
from edgecnn.models.model_files import open_model_file
from edgecnn.models.runs import REPORT
from edgecnn.parity.reference import Reference, is_export_of
from edgecnn.parity.reference_file import REFERENCE_PATH, ReferenceFile
from edgecnn.parity.verdict import check_file
from edgecnn_runtime.card import Format, ModelCard, Preprocessing, has_card, read_card
from edgecnn_runtime.errors import EdgecnnError, ModelFileError

_COMPANIONS = (".md", ".png", ".json")
_REPORT_MARK = b"<title>edgecnn report"


@dataclass(frozen=True)
class ExportFolder:
    """What a folder holds before an export writes to it."""

    path: Path
    cards: dict[Path, ModelCard | None]
    """None for a file that has an export's name and no sound card."""
    reference: ReferenceFile | None

    @classmethod
    def read(cls, path: Path) -> Self:
        names = (path / file_name(*kind) for kind in product(get_args(Format), get_args(Input)))
        cards, reference = {file: _card_of(file) for file in names if file.is_file()}, None
        with suppress(DataError):
            reference = ReferenceFile.read(path / REFERENCE_PATH)
        return cls(path, cards, reference)

    @property
    def preprocessing(self) -> Preprocessing | None:
        return next((card.front_end or card.preprocessing for card in self.cards.values() if card), None)

    @property
    def unsure_below(self) -> float:
        return next((card.unsure_below for card in self.cards.values() if card), 0.0)

    def refuse_to_replace(self, source: str) -> None:
        """Any export here counts, whatever its format, since they all share one reference file."""
        for path, card in self.cards.items():
            if card is None or card.source != source:
                raise OutputError(
                    f"{path} was not exported from this model. Give another --out, or --force to replace it."
                )
        if self.reference and self.reference.card.source != source:
            raise OutputError(
                f"{self.reference.path} is another model's. Give another --out, or --force to replace it."
            )

    def real_reference_of(self, source: str) -> ReferenceFile | None:
        reference = self.reference
        return reference if reference and reference.card.source == source and not reference.facts["synthetic"] else None

    def has_photo_files_of(self, card: ModelCard) -> bool:
        return any(other and other.front_end and is_export_of(other, card) for other in self.cards.values())

    def refuse_to_weaken(self, new: ReferenceFile) -> None:
        """Data that has changed in its place is the exception, since the earlier pictures may be gone."""
        old = self.real_reference_of(new.card.source)
        if old and old.strength > new.strength and not set(old.facts["data"]) & set(new.facts["data"]):
            _, labelled, count = old.strength
            raise OutputError(
                f"{old.path} has {count:,} {'labelled ' * labelled}test pictures, and this data has fewer such "
                "pictures. Leave --data out, give another --out, or --force to replace it."
            )

    def publish(
        self, files: dict[Path, bytes], reference: Reference, stored: ReferenceFile, budget: float, listener: Listener
    ) -> None:
        """Writes `files` and the reference, and removes the earlier exports that do not belong with them."""
        earlier = [path for path in self.cards if path not in files and has_card(path.read_bytes())]
        stale = [path for path in earlier if not self._still_holds(path, reference, stored, budget)]
        remove = [file for path in stale for file in _with_companions(path)]
        if stale or any(path in files and files[path] != path.read_bytes() for path in self.cards):
            remove += _report_in(self.path)
        write_files({stored.path: stored.to_bytes(), **files}, remove)
        if stale:
            names = ", ".join(path.name for path in stale)
            listener.note(
                f"Removed {names}, which no longer matched the model, its labels or its reference. Export again."
            )

    def _still_holds(self, path: Path, reference: Reference, stored: ReferenceFile, budget: float) -> bool:
        card, old = self.cards[path], self.reference
        if card is None or not is_export_of(card, reference.card):
            return False
        answers = f"{'photo' if card.front_end else 'tensor'}_probabilities"
        if old and answers in old.arrays and np.array_equal(old.arrays[answers], stored.arrays.get(answers, ())):
            return True
        try:
            return check_file(open_model_file(path), reference, budget).verdict == "pass"
        except EdgecnnError:
            return False


def everything_exported(path: Path) -> list[Path]:
    """All that export and build have written into a folder, and nothing of the user's."""
    folder = ExportFolder.read(path)
    files = [file for export in folder.cards if has_card(export.read_bytes()) for file in _with_companions(export)]
    return [*files, *_report_in(path), *([folder.reference.path] if folder.reference else [])]


def _card_of(path: Path) -> ModelCard | None:
    try:
        return read_card(path.read_bytes())
    except ModelFileError:
        return None


def _with_companions(export: Path) -> list[Path]:
    sources = [export.with_name(name) for name in SOURCES] if export.name == file_name("tflite", "tensor") else []
    return [export, *(Path(f"{export}{suffix}") for suffix in _COMPANIONS), *filter(is_our_source, sources)]


def _report_in(folder: Path) -> list[Path]:
    report = folder / REPORT
    return [report] if report.is_file() and _REPORT_MARK in report.read_bytes() else []
