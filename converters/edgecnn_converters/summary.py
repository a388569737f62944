"""What is inside a model, in terms that all formats share."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from edgecnn_runtime.precision import FLOAT, FP16, INT8, INT8_WEIGHTS, Precision


@dataclass(frozen=True)
class Tensor:
    name: str
    type: str
    shape: tuple[int | None, ...]
    """None stands for a size that is left free."""


@dataclass(frozen=True)
class OpUse:
    name: str
    version: int | None
    count: int


@dataclass(frozen=True)
class Layer:
    """A convolution or a dense layer."""

    name: str
    weight_shape: tuple[int, ...]
    precision: str
    bytes: int
    integer_arithmetic: bool = False
    """Whether its input is quantized too, in the file or, as in dynamic-range files, as it runs."""


@dataclass(frozen=True)
class Footprint:
    """What a TFLite file costs in TFLite Micro. Sizes are bytes."""

    flash: int
    arena: int
    """With the reference kernels."""
    cortex_m_arena: int
    """With CMSIS-NN."""
    esp32_arena: int
    esp32_s3_arena: int
    """Both with ESP-NN."""
    multiply_adds: int

    @property
    def most_arena(self) -> int:
        return max(self.arena, self.cortex_m_arena, self.esp32_arena, self.esp32_s3_arena)


@dataclass(frozen=True)
class ModelSummary:
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    ops: tuple[OpUse, ...]
    layers: tuple[Layer, ...]
    constant_bytes: int = 0
    """Weights, biases and scales together."""
    metadata_bytes: int = 0
    oldest_runtime: str | None = None
    labels: tuple[str, ...] = ()
    footprint: Footprint | None = None
    """Only of a TFLite file in a precision that TFLite Micro runs."""

    @property
    def precision(self) -> Precision:
        """By the narrowest weights, and by how those are computed with."""
        if any(layer.integer_arithmetic for layer in self.layers):
            return INT8
        types = {"int8" if "int" in layer.precision else layer.precision for layer in self.layers}
        return next((precision for precision in (INT8_WEIGHTS, FP16) if precision.weight_type in types), FLOAT)


def count_ops(ops: Iterable[tuple[str, int | None]]) -> tuple[OpUse, ...]:
    return tuple(OpUse(name, version, count) for (name, version), count in Counter(ops).items())
