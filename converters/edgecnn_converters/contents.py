"""What is inside a model, in terms that all formats share."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass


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


@dataclass(frozen=True)
class Contents:
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    ops: tuple[OpUse, ...]
    layers: tuple[Layer, ...]
    constant_bytes: int = 0
    """Weights, biases and scales together."""
    metadata_bytes: int = 0
    oldest_runtime: str | None = None
    labels: tuple[str, ...] = ()


def count_ops(ops: Iterable[tuple[str, int | None]]) -> tuple[OpUse, ...]:
    return tuple(OpUse(name, version, count) for (name, version), count in Counter(ops).items())
