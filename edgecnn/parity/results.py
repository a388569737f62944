"""What `export` and `check_parity` return."""

import platform
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Literal, NamedTuple

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from edgecnn.metrics.predictions import Predictions
from edgecnn.metrics.scores import NearDuplicates, figures_of
from edgecnn_converters.summary import Footprint
from edgecnn_runtime.card import Format, ModelCard
from edgecnn_runtime.precision import PRECISIONS, Precision

Verdict = Literal["pass", "unproven", "fail"]
Evidence = Literal["count", "estimate", "match", "class", "distance", "unsure", "outputs"]
_WORST_LAST: tuple[Verdict, ...] = ("pass", "unproven", "fail")


class Finding(NamedTuple):
    verdict: Verdict
    evidence: Evidence
    reason: str
    assumptions: str = ""


@dataclass(frozen=True)
class ChangedAnswer:
    position: int
    name: str
    label: str | None
    original: str
    export: str


@dataclass(frozen=True)
class ClassLoss:
    label: str
    images: int
    lost: int
    gained: int


@dataclass(frozen=True)
class LayerError:
    layer: str
    error: float | None
    """Of the export's closest tensor, relative to the layer's own spread. None if no tensor has its size."""


@dataclass(frozen=True)
class Attempt:
    """One precision that export considered for a file."""

    quantization: str
    bytes: int | None
    verdict: Verdict | Literal["skipped"]
    reason: str


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """One model against another. Accuracies and drops are fractions; without labels, accuracies and counts are None."""

    verdict: Verdict
    evidence: Evidence = "count"
    """What the verdict rests on."""
    reason: str
    assumptions: str = ""
    """What a pass assumes."""
    images: int = 0
    other_images: int = 0
    """Images beyond the test set, compared only to find rare faults."""
    source_accuracy: float | None = None
    accuracy: float | None = None
    lost: int | None = None
    gained: int | None = None
    disagreements: int = 0
    drop_lower_bound: float | None = None
    drop_upper_bound: float = 1.0
    """Both bounds are those of the count."""
    expected_drop_upper_bound: float | None = None
    probability_change: float | None = None
    """The mean, over images, of the most that any probability moves."""
    suffered: tuple[ClassLoss, ...] = ()
    """The classes that lost more answers than they gained, the worst first."""


@dataclass(frozen=True, kw_only=True)
class Check(Judgement):
    """The verdict on one file."""

    path: Path
    sha256: str
    original: str = field(default="", compare=False)
    """What the file was compared with: a model, or the reference file that holds its answers."""
    original_fingerprint: str = ""
    poor: str | None = None
    """Why the model is poor, however faithful the file: the original or, for a retrained file, the new model."""
    format: Format
    quantization: str
    bytes: int
    provider: str
    distance: float | None
    """None if an output is not finite."""
    explained_distance: float
    changed: tuple[ChangedAnswer, ...]
    """Up to a hundred: the lost ones first, and of those the ones whose probabilities moved most."""
    predictions: Predictions = field(repr=False, compare=False)
    card: ModelCard | None = field(default=None, repr=False, compare=False)
    """None for another tool's file."""
    layers: tuple[LayerError, ...] = ()
    departs_at: str | None = None
    shipped: bool = False
    """Whether export wrote the file; from `check_parity`, whether it passed."""
    latency: float | None = None
    """Seconds for one image on one thread. Measured by export, and for a report."""
    float_latency: float | None = None
    """The latency of the same model in float. Only export measures it."""
    notes: tuple[str, ...] = ()
    tried: tuple[Attempt, ...] = ()
    """The precisions that export tried, from the smallest up to this file's."""
    footprint: Footprint | None = None
    """Flash, arena and multiply-adds on a microcontroller. Export sets it for an int8 or float `model.tflite`."""

    @property
    def precision(self) -> Precision:
        return PRECISIONS[self.quantization]


def _environment() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for name in ("edgecnn", "numpy", "onnxruntime", "onnxruntime-gpu", "ai-edge-litert"):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    features = [name for name, present in __cpu_features__.items() if present]
    return {"system": platform.system(), "machine": platform.machine(), "cpu_features": features, "versions": versions}


@dataclass(frozen=True)
class ParityResult:
    exports: tuple[Check, ...]
    max_drop: float
    synthetic: bool = False
    held_out: bool = True
    """False where the original may have been trained on the pictures, so that the accuracies flatter it."""
    data: str | None = None
    """Where the pictures came from. None if they are synthetic, or held by a reference file."""
    near_duplicates: NearDuplicates | None = None
    """With the original's accuracy without them. Known only where the data was split."""
    environment: dict[str, Any] = field(default_factory=_environment, repr=False)

    @property
    def verdict(self) -> Verdict:
        """The worst of the files'."""
        return max((check.verdict for check in self.exports), key=_WORST_LAST.index)

    @property
    def poor(self) -> str | None:
        """Why the model itself is poor, if it is. Parity can pass all the same."""
        return max(self.exports, key=lambda check: (bool(check.poor), check.images)).poor

    def to_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, **figures_of(self)}
