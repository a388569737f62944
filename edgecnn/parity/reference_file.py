"""A reference as a file. Unless asked to, it holds no picture and no picture's name, only their digests."""

import io
import json
import os
import zipfile
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data import Dataset, open_data
from edgecnn.data.arrays import split_of
from edgecnn.data.joined import locate
from edgecnn.data.split import Indices, Split
from edgecnn.errors import DataError, UsageError
from edgecnn.files import StrPath
from edgecnn.metrics.predictions import Predictions
from edgecnn.parity.reference import Reference
from edgecnn.parity.strangers import strangers
from edgecnn_converters.conventions import InputConvention
from edgecnn_converters.photo_card import photo_card
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.errors import EdgecnnError, first_line

REFERENCE_VERSION = 3
REFERENCE_PATH = Path("parity", "reference.npz")
MOST_EMBEDDED_BYTES = 2 << 30

_SETS = ("tensor", "photo", "tensor_others", "photo_others")


@dataclass(frozen=True, eq=False)
class ReferenceFile:
    path: Path
    facts: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

    @classmethod
    def of(cls, reference: Reference, path: Path, embed: bool = False) -> Self:
        """To be written to `path`."""
        sets: dict[str, Predictions] = {name: cases for name in _SETS if (cases := getattr(reference, name))}
        if embed and sum(cases.images.nbytes for cases in sets.values()) > MOST_EMBEDDED_BYTES:
            raise UsageError(f"The test pictures are over {MOST_EMBEDDED_BYTES >> 30} GB. Leave --embed-pictures out.")
        facts = {
            "reference_version": REFERENCE_VERSION,
            "card": asdict(reference.card),
            "convention": reference.convention.to_json(),
            "noise_floor": reference.noise_floor,
            "synthetic": reference.synthetic,
            "held_out": reference.held_out,
            "data": _places_of(reference.data, path),
            "shapes": {name: cases.images.shape[1:] for name, cases in sets.items()},
        }
        arrays = {
            f"{name}_{part}": array
            for name, cases in sets.items()
            for part, array in _arrays_of(cases, embed or reference.synthetic).items()
        }
        for kind in ("tensor", "photo"):
            if answers := getattr(reference, f"{kind}_strangers"):
                arrays |= {f"{kind}_strangers_{part}": getattr(answers, part) for part in ("probabilities", "blank")}
        return cls(path, facts, arrays)

    def to_bytes(self) -> bytes:
        # As np.savez_compressed writes, but at the quickest level.
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, array in {"facts": np.array(json.dumps(self.facts)), **self.arrays}.items():
                with archive.open(f"{name}.npy", "w", force_zip64=array.nbytes > 1 << 30) as member:
                    np.save(member, np.asarray(array), allow_pickle=False)
        return file.getvalue()

    @classmethod
    def read(cls, path: StrPath) -> Self:
        try:
            with np.load(path) as stored:
                facts = json.loads(stored["facts"].item())
                if facts["reference_version"] > REFERENCE_VERSION:
                    raise DataError(f"{path} was written by a later edgecnn. Upgrade edgecnn.")
                arrays = {name: stored[name] for name in stored if name != "facts"}
            file = cls(Path(path), _upgraded(facts, arrays) if facts["reference_version"] == 1 else facts, arrays)
            if file.arrays["tensor_probabilities"].shape[1:] != (len(file.card.labels),):
                raise ValueError("its answers do not fit its labels")
            return file
        except OSError as error:
            raise DataError(f"{path}: {error.strerror}. Give the {REFERENCE_PATH} that export wrote.") from error
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise DataError(
                f"{path} is damaged, or is not a reference file ({first_line(error)}). Export again."
            ) from error

    @property
    def card(self) -> ModelCard:
        return ModelCard.from_fields(self.facts["card"])

    @property
    def convention(self) -> InputConvention:
        return InputConvention.from_json(self.facts["convention"])

    @property
    def holds_pictures(self) -> bool:
        return "tensor_images" in self.arrays

    @property
    def strength(self) -> tuple[bool, bool, int]:
        """Real pictures prove more than synthetic ones, labelled more than unlabelled, and many more than few."""
        return not self.facts["synthetic"], "tensor_truth" in self.arrays, len(self.arrays["tensor_probabilities"])

    @property
    def places(self) -> list[str]:
        """Where the data was: seen from this file, which holds in a copy of the project, and from anywhere."""
        return [str(self.path.parent / place) if place.startswith("..") else place for place in self.facts["data"]]

    def find_data(self) -> Dataset:
        """The first of the places that still has the test pictures."""
        problem = "It does not say where they were."
        for place in self.places:
            try:
                self._find("tensor", dataset := open_data(place))
                return dataset
            except EdgecnnError as error:
                problem = str(error)
        raise DataError(
            f"The pictures of {self.path} are not where they were. Give them as --data, "
            f"or export with --embed-pictures for a reference that holds them. {problem}"
        )

    def load(self, data: StrPath | Dataset | None = None, *, photos: bool = True) -> Reference:
        """With the pictures: from `data`, from the file itself, or from where they were."""
        dataset = None
        if data is not None and "tensor_digests" in self.arrays and not self.facts["synthetic"]:
            dataset = data if isinstance(data, Dataset) else open_data(data)
        elif not self.holds_pictures:
            dataset = self.find_data()
        names = [name for name in self.facts["shapes"] if photos or not name.startswith("photo")]
        sets: dict[str, Any] = {name: self._found(name, dataset) if dataset else self._embedded(name) for name in names}
        return Reference(
            card=self.card,
            name=str(self.path),
            convention=self.convention,
            preprocessing=self.card.preprocessing if "tensor_digests" in self.arrays else None,
            noise_floor=self.facts["noise_floor"],
            data=dataset.source if dataset else None,
            synthetic=self.facts["synthetic"],
            held_out=self.facts["held_out"],
            same_pixels=not dataset
            or all(np.isin(sets[name].pixel_digests, self.arrays[f"{name}_pixel_digests"]).all() for name in names),
            **sets,
            **{
                f"{name}_strangers": self._strangers(name) for name in names if f"{name}_strangers_blank" in self.arrays
            },
        )

    def _strangers(self, name: str) -> Any:
        height, width, channels = self.facts["shapes"][name]
        pictures = strangers(shape := (height, width, channels))
        probabilities, blank = (self.arrays[f"{name}_strangers_{part}"] for part in ("probabilities", "blank"))
        return Predictions(self.card.labels, pictures, pictures.pixels(shape), probabilities, blank)

    def _embedded(self, name: str) -> Predictions:
        images, names, truth = (self.arrays.get(f"{name}_{part}") for part in ("images", "names", "truth"))
        assert images is not None
        blank = self.arrays.get(f"{name}_blank", np.zeros(len(images), bool))
        probabilities = self.arrays[f"{name}_probabilities"]
        return Predictions(self.card.labels, split_of(images, truth, names=names), images, probabilities, blank)

    def _found(self, name: str, dataset: Dataset) -> Predictions:
        positions, pictures = self._find(name, dataset)
        preprocessing = (self.card if name.startswith("tensor") else photo_card(self.card)).preprocessing
        height, width, channels = self.facts["shapes"][name]
        images = pictures.pixels((height, width, channels), preprocessing, adapt=True)
        probabilities, blank = (self.arrays[f"{name}_{part}"][positions] for part in ("probabilities", "blank"))
        truth = self.arrays[f"{name}_truth"][positions] if f"{name}_truth" in self.arrays else None
        return Predictions(self.card.labels, replace(pictures, labels=truth), images, probabilities, blank)

    def _find(self, name: str, dataset: Dataset) -> tuple[Indices, Split]:
        """Every test picture has to be there, or the verdict would be another. The other pictures may be missing."""
        wanted = self.arrays[f"{name}_digests"]
        positions, pictures = locate(dataset.splits(), wanted)
        if len(positions) < len(wanted) and not name.endswith("others"):
            raise DataError(
                f"{dataset.source} lacks {len(wanted) - len(positions):,} of the {len(wanted):,} test pictures of "
                f"{self.path}, or they were changed. Give the data that export used as --data, or export again."
            )
        return positions, pictures


def _arrays_of(cases: Predictions, embed: bool) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {
        "digests": cases.pictures.digests,
        "pixel_digests": cases.pixel_digests,
        "probabilities": cases.probabilities,
        "blank": cases.blank,
    }
    if cases.truth is not None:
        arrays["truth"] = cases.truth
    if embed:
        arrays |= {"images": cases.images, "names": np.array([cases.pictures.name(i) for i in range(len(cases))])}
    return arrays


def _places_of(data: str | None, reference: Path) -> list[str]:
    places = [data] if data else []
    if data and Path(data).is_absolute():
        with suppress(ValueError):  # Windows has no way from one drive to another.
            places.insert(0, Path(os.path.relpath(data, reference.resolve().parent)).as_posix())
    return places


def _upgraded(facts: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> dict[str, Any]:
    """Version 1 always holds its pictures, as the original took them."""
    shapes = {name: arrays[f"{name}_images"].shape[1:] for name in _SETS if f"{name}_images" in arrays}
    mean, deviation = facts["scale"]
    return {
        "reference_version": REFERENCE_VERSION,
        "noise_floor": facts["noise_floor"],
        "synthetic": facts["synthetic"],
        "card": asdict(ModelCard(facts["labels"], shapes["tensor"], source=facts["source"])),
        "convention": {"mean": mean, "deviation": deviation},
        "held_out": True,
        "data": [],
        "shapes": shapes,
    }
