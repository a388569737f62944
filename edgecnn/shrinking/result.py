from dataclasses import dataclass

from edgecnn.parity.results import Verdict
from edgecnn.runs import Run


@dataclass(frozen=True)
class ShrinkResult:
    """Accuracies are on test images, and None without labels. Where nothing fits, so is all that is of the new net."""

    verdict: Verdict
    reason: str
    source_weights: int
    run: Run | None = None
    weights: int | None = None
    bytes: int | None = None
    """Of its int8 file, in the larger format."""
    images: int | None = None
    source_accuracy: float | None = None
    accuracy: float | None = None
    disagreements: int | None = None
