"""What `export` and `check_parity` return."""

import platform
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Literal

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from edgecnn.answers import Answers, figures_of
from edgecnn_runtime.card import Format, Quantization

Verdict = Literal["pass", "unproven", "fail"]
_WORST_LAST: tuple[Verdict, ...] = ("pass", "unproven", "fail")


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
class Check:
    """The verdict on one file. Accuracies and drops are fractions; without labels, accuracies and counts are None."""

    path: Path
    format: Format
    quantization: Quantization
    bytes: int
    provider: str
    verdict: Verdict
    reason: str
    images: int
    source_accuracy: float | None
    accuracy: float | None
    lost: int | None
    gained: int | None
    disagreements: int
    drop_lower_bound: float | None
    drop_upper_bound: float
    distance: float | None
    """None if an output is not finite."""
    explained_distance: float
    changed: tuple[ChangedAnswer, ...]
    """The first hundred, with the lost ones first."""
    suffered: tuple[ClassLoss, ...]
    answers: Answers = field(repr=False, compare=False)
    layers: tuple[LayerError, ...] = ()
    departs_at: str | None = None
    shipped: bool = True
    """False for a candidate that export did not write."""
    latency: float | None = None
    """Seconds for one image on one thread. Measured by `build`, and for a report."""
    notes: tuple[str, ...] = ()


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
    environment: dict[str, Any] = field(default_factory=_environment, repr=False)

    @property
    def verdict(self) -> Verdict:
        """The worst of the files'."""
        return max((check.verdict for check in self.exports), key=_WORST_LAST.index)

    def to_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, **figures_of(self)}
