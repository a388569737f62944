"""The original's answers to the test images: all that a verdict needs, and no TensorFlow."""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.arrays import split_of
from edgecnn.errors import DataError
from edgecnn.files import StrPath
from edgecnn.metrics.predictions import Predictions
from edgecnn_converters.conventions import InputConvention
from edgecnn_runtime.errors import first_line

REFERENCE_VERSION = 1
REFERENCE_PATH = Path("parity", "reference.npz")
MOST_PIXEL_BYTES = 128 << 20


@dataclass(frozen=True)
class Reference:
    labels: tuple[str, ...]
    source: str
    """The original's fingerprint."""
    convention: InputConvention
    noise_floor: float
    synthetic: bool
    """Whether the images are made up, for want of data."""
    tensor: Predictions
    photo: Predictions | None = None
    """For photo files: RGB pictures, and the original's answers once the runtime has prepared them."""

    def to_bytes(self) -> bytes:
        facts = {
            "reference_version": REFERENCE_VERSION,
            "labels": self.labels,
            "source": self.source,
            "scale": [self.convention.mean, self.convention.deviation],
            "noise_floor": self.noise_floor,
            "synthetic": self.synthetic,
        }
        arrays = {"facts": np.array(json.dumps(facts))}
        for kind, cases in (("tensor", self.tensor), ("photo", self.photo)):
            if cases:
                arrays |= {f"{kind}_{name}": array for name, array in _to_arrays(capped(cases)).items()}
        # As np.savez_compressed writes, but at the quickest level.
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, np.asarray(array), allow_pickle=False)
        return file.getvalue()

    @classmethod
    def open(cls, path: StrPath) -> Self:
        try:
            with np.load(path) as stored:
                facts = json.loads(stored["facts"].item())
                if facts["reference_version"] > REFERENCE_VERSION:
                    raise DataError(f"{path} was written by a later edgecnn. Upgrade edgecnn.")
                tensor = _from_arrays(stored, "tensor", facts["labels"])
                photo = _from_arrays(stored, "photo", facts["labels"]) if "photo_images" in stored else None
            scale = InputConvention(*map(tuple, facts["scale"]))
            return cls(
                tuple(facts["labels"]), facts["source"], scale, facts["noise_floor"], facts["synthetic"], tensor, photo
            )
        except OSError as error:
            raise DataError(f"{path}: {error.strerror}. Give the {REFERENCE_PATH} that export wrote.") from error
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise DataError(
                f"{path} is damaged, or is no reference file ({first_line(error)}). Export again."
            ) from error


def capped(cases: Predictions) -> Predictions:
    """An even spread of as many as a reference file holds."""
    count = min(len(cases), MOST_PIXEL_BYTES // cases.images[0].size)
    return cases.take(np.linspace(0, len(cases) - 1, count).astype(int)) if count < len(cases) else cases


def _to_arrays(cases: Predictions) -> dict[str, NDArray[Any]]:
    names = np.array([cases.pictures.name(position) for position in range(len(cases))])
    arrays: dict[str, NDArray[Any]] = {"images": cases.images, "names": names, "probabilities": cases.probabilities}
    return arrays if cases.truth is None else arrays | {"truth": cases.truth}


def _from_arrays(stored: Any, kind: str, labels: list[str]) -> Predictions:
    images = stored[f"{kind}_images"]
    pictures = split_of(images, stored.get(f"{kind}_truth"), names=stored[f"{kind}_names"])
    return Predictions(tuple(labels), pictures, images, stored[f"{kind}_probabilities"])
