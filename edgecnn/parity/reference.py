"""The original's answers to the test images: all that a verdict needs, and no TensorFlow."""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.errors import DataError
from edgecnn.files import StrPath
from edgecnn_converters.scaling import Scale
from edgecnn_runtime.errors import first_line

REFERENCE_VERSION = 1
REFERENCE_PATH = Path("parity", "reference.npz")
MOST_PIXEL_BYTES = 128 << 20


@dataclass(frozen=True)
class Cases:
    """Inputs, with what the original and the labels say of each."""

    images: NDArray[np.uint8]
    names: NDArray[np.str_]
    probabilities: NDArray[np.float32]
    truth: NDArray[np.int64] | None = None

    def capped(self) -> Self:
        """An even spread of as many as a reference file holds."""
        count = MOST_PIXEL_BYTES // self.images[0].size
        if count >= len(self.images):
            return self
        kept = np.linspace(0, len(self.images) - 1, count).astype(int)
        return replace(self, **{name: array[kept] for name, array in vars(self).items() if array is not None})


@dataclass(frozen=True)
class Reference:
    labels: tuple[str, ...]
    source: str
    """The original's fingerprint."""
    scale: Scale
    noise_floor: float
    synthetic: bool
    """Whether the images are made up, for want of data."""
    tensor: Cases
    photo: Cases | None = None
    """For photo files: RGB pictures, and the original's answers once the runtime has prepared them."""

    def to_bytes(self) -> bytes:
        facts = {
            "reference_version": REFERENCE_VERSION,
            "labels": self.labels,
            "source": self.source,
            "scale": [self.scale.mean, self.scale.deviation],
            "noise_floor": self.noise_floor,
            "synthetic": self.synthetic,
        }
        arrays = {"facts": np.array(json.dumps(facts))}
        for kind, cases in (("tensor", self.tensor), ("photo", self.photo)):
            if cases:
                arrays |= {f"{kind}_{name}": array for name, array in vars(cases.capped()).items() if array is not None}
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
                tensor = Cases(**_arrays(stored, "tensor_"))
                photo = Cases(**arrays) if (arrays := _arrays(stored, "photo_")) else None
            scale = Scale(*map(tuple, facts["scale"]))
            return cls(
                tuple(facts["labels"]), facts["source"], scale, facts["noise_floor"], facts["synthetic"], tensor, photo
            )
        except OSError as error:
            raise DataError(f"{path}: {error.strerror}. Give the {REFERENCE_PATH} that export wrote.") from error
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise DataError(
                f"{path} is damaged, or is no reference file ({first_line(error)}). Export again."
            ) from error


def _arrays(stored: Any, prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): stored[name] for name in stored if name.startswith(prefix)}
