from dataclasses import dataclass

from edgecnn.models.runs import Run
from edgecnn.parity.results import Judgement


@dataclass(frozen=True, kw_only=True)
class ShrinkResult(Judgement):
    """The smaller net against the original, on test images."""

    source_weights: int
    run: Run | None = None
    """None when no smaller net meets the budget."""
    weights: int | None = None
    bytes: int | None = None
    """The size of its int8 file: TFLite or ONNX, whichever is larger."""
