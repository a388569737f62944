"""The precisions that a file can have, each with all that is true of it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Precision:
    name: str
    """In the card, and as the value of --quantize."""
    title: str
    weight_type: str
    integer_arithmetic: bool = False
    """Whether activations are quantized too. That takes real images to calibrate."""
    runs_on_micro: bool = True
    match_tolerance: float | None
    """Probabilities this close to the original's prove parity by themselves."""
    noise_share: float
    """How much of int8's rounding noise this precision explains."""
    bearable_change: float = 0.03
    """How far an image's probabilities may move on average, on any net, at the default budget."""
    wiring_tolerance: float = 0.01
    """How far two runtimes' probabilities may differ on the same file."""


INT8 = Precision(
    name="int8",
    title="int8",
    weight_type="int8",
    integer_arithmetic=True,
    match_tolerance=None,
    noise_share=1.0,
    bearable_change=0.06,
    wiring_tolerance=0.1,
)
INT8_WEIGHTS = Precision(
    name="int8-weights",
    title="int8-weights",
    weight_type="int8",
    # Its DEQUANTIZE has one scale a tensor, and would widen every weight into the arena.
    runs_on_micro=False,
    match_tolerance=1e-2,
    noise_share=1.0,
)
# It has at least three bits more than int8 for every value.
FP16 = Precision(
    name="fp16",
    title="fp16",
    weight_type="float16",
    runs_on_micro=False,
    match_tolerance=1e-2,
    noise_share=1 / 8,
    bearable_change=0.01,
)
FLOAT = Precision(
    name="none", title="float", weight_type="float32", match_tolerance=1e-4, noise_share=0.0, bearable_change=0.01
)

PRECISIONS = {precision.name: precision for precision in (INT8, INT8_WEIGHTS, FP16, FLOAT)}
"""From the smallest file to the largest, which is the order that export tries them in."""
