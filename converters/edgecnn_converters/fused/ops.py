"""The ops that both formats have kernels for, in float and in int8. Tensors are channels-last."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.graph.ir import Graph, Node, in_order, users_of

Kind = Literal[
    "image",
    "conv",
    "dense",
    "add",
    "mul",
    "shift",
    "clamp",
    "hard_swish",
    "swish",
    "sigmoid",
    "tanh",
    "leaky_relu",
    "softmax",
    "max_pool",
    "average_pool",
    "mean",
    "concat",
    "pad",
    "reshape",
    "slice",
    "transpose",
    "quantize",
    "dequantize",
    "tensorflow",
]
"""`shift` adds its bias. `tensorflow` is any run of other ops, which is left to each format's general converter."""

Range = tuple[float, float]
UNBOUNDED: Range = (-math.inf, math.inf)
RELU: Range = (0.0, math.inf)
RELU6: Range = (0.0, 6.0)
MOVES_DATA = ("max_pool", "pad", "reshape", "slice", "transpose")
KEEPS_VALUES = (*MOVES_DATA, "image", "quantize", "dequantize", "shift")
"""These add no rounding of their own."""


@dataclass(frozen=True)
class Grid:
    """The 256 values of a quantized tensor: (q - zero_point) * scale, for q from 0 to 255."""

    scale: float
    zero_point: int

    @classmethod
    def spanning(cls, low: float, high: float) -> Self:
        """The nearest grid that has a zero."""
        low = min(low, 0.0)
        scale = float(np.float32(max(max(high, 0.0) - low, 1e-6) / 255))
        return cls(scale, round(-low / scale))

    @property
    def range(self) -> Range:
        return -self.zero_point * self.scale, (255 - self.zero_point) * self.scale

    def quantize(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        return np.asarray(np.rint(values / self.scale + self.zero_point).clip(0, 255), np.uint8)


PIXELS = Grid(1.0, 0)
UNIT_INTERVAL = Grid(1 / 256, 0)
"""What TFLite prescribes for a sigmoid's output."""


@dataclass(frozen=True)
class Window:
    size: tuple[int, int] = (1, 1)
    strides: tuple[int, int] = (1, 1)
    dilations: tuple[int, int] = (1, 1)
    padding: tuple[tuple[int, int], tuple[int, int]] = ((0, 0), (0, 0))
    """Above and below; left and right."""

    @property
    def is_padded(self) -> bool:
        return any(map(any, self.padding))

    def same_padding(self, shape: tuple[int, ...]) -> tuple[tuple[int, int], tuple[int, int]]:
        """What TensorFlow's SAME stands for on an input of this shape."""
        rows, columns = (
            max(0, (math.ceil(length / stride) - 1) * stride + (size - 1) * dilation + 1 - length)
            for length, size, stride, dilation in zip(shape[:2], self.size, self.strides, self.dilations, strict=True)
        )
        return (rows // 2, rows - rows // 2), (columns // 2, columns - columns // 2)


@dataclass(eq=False)
class Op:
    kind: Kind
    inputs: list["Op"]
    shape: tuple[int, ...]
    """Of the result for one picture."""
    name: str = ""
    """The Keras layer that it comes from."""
    kernel: NDArray[Any] | None = None
    """Rows, columns, a group's inputs and outputs; of a dense layer, the last two. Integers where there are `steps`."""
    steps: NDArray[np.float32] | None = None
    """What one unit of the kernel stands for, at each output."""
    bias: NDArray[np.float32] | None = None
    window: Window = field(default_factory=Window)
    clamp: Range = UNBOUNDED
    axis: int = 0
    """Of a concat. Like `widths` and `order`, it leaves out the batch."""
    widths: tuple[tuple[int, int], ...] = ()
    """What a pad adds before and after each axis."""
    order: tuple[int, ...] = ()
    """Of a transpose."""
    first_row: int = 0
    """Of a slice, which starts at the first column and channel."""
    slope: float = 0.0
    """Of a leaky ReLU."""
    island: "Island | None" = None
    grid: Grid | None = None
    """None for a float result."""

    def become(self, other: "Op") -> None:
        """Make every user of this op get `other`'s result."""
        vars(self).update(vars(other))

    def reshaped(self, shape: tuple[int, ...]) -> "Op":
        source = self.inputs[0] if self.kind == "reshape" else self
        return Op("reshape", [source], shape, self.name, grid=self.grid)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def weights(self) -> NDArray[np.float32]:
        """The kernel's real values."""
        assert self.kernel is not None
        return self.kernel if self.steps is None else self.kernel * self.steps

    @property
    def integer_bias(self) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Of a quantized layer, in the units that it sums in; and those units."""
        assert self.steps is not None and self.bias is not None and self.inputs[0].grid
        units = self.steps * np.float32(self.inputs[0].grid.scale)
        return np.rint(self.bias / units).astype(np.int32), units

    @property
    def bias_grid(self) -> Grid | None:
        """Of a quantized shift's offsets. Those of pixels are whole numbers, and stay so."""
        assert self.bias is not None
        grid = Grid.spanning(float(self.bias.min()), float(self.bias.max()))
        is_whole = grid.scale <= 1 and np.all(self.bias == np.rint(self.bias))
        return self.grid and (Grid(1.0, max(0, -int(self.bias.min()))) if is_whole else grid)

    @property
    def only_moves_zero(self) -> bool:
        """Whether a quantized shift leaves the integers as they are."""
        before, after = self.inputs[0].grid, self.grid
        if not before or not after or before.scale != after.scale:
            return False
        return bool(np.all(self.bias == (before.zero_point - after.zero_point) * after.scale))

    @property
    def groups(self) -> int:
        assert self.kernel is not None
        return int(self.inputs[0].shape[-1] // self.kernel.shape[-2])

    @property
    def grid_clamps(self) -> bool:
        """Whether rounding to the grid does the clamp's work."""
        if not self.grid:
            return self.clamp == UNBOUNDED
        (low, high), slack = self.grid.range, self.grid.scale / 2
        return self.clamp[0] - slack < low and high < self.clamp[1] + slack

    @property
    def needs_padded_copy(self) -> bool:
        """Whether a convolution pads otherwise than TFLite's can by itself."""
        window = self.window
        return self.kind == "conv" and window.is_padded and window.padding != window.same_padding(self.inputs[0].shape)

    @property
    def is_depthwise(self) -> bool:
        return self.kind == "conv" and self.groups == self.inputs[0].shape[-1] > 1


@dataclass(frozen=True, eq=False)
class Island:
    """The part of a traced graph between some of its tensors and a later one."""

    graph: Graph
    inputs: tuple[Node, ...]
    output: Node


class FusedGraph:
    def __init__(self, output: Op) -> None:
        self.output = output

    def ops(self) -> list[Op]:
        """The image first, and each op after its inputs."""
        return in_order(self.output)

    def users(self) -> dict[Op, list[Op]]:
        return users_of(self.ops())

    def layers(self) -> list[Op]:
        return [op for op in self.ops() if op.kernel is not None]

    def logits(self) -> Op:
        """What scores the classes: the last layer, or a sum or product of several that the softmax takes."""
        if self.output.kind == "softmax" and self.output.inputs[0].kind in ("add", "mul"):
            return self.output.inputs[0]
        return (self.layers() or [self.output])[-1]

    def tied_layers(self) -> set[Op]:
        """Those that share their weights, as the steps of an unrolled RNN do. A file stores such weights once."""
        keys = {layer: hash(np.asarray(layer.kernel).tobytes()) for layer in self.layers()}
        uses = Counter(keys.values())
        return {layer for layer, key in keys.items() if uses[key] > 1 and layer.weights.size > layer.shape[-1]}

    def copy(self) -> Self:
        """Arrays are shared, so they are replaced and never changed."""
        copies: dict[Op, Op] = {}
        for op in self.ops():
            copies[op] = replace(op, inputs=[copies[source] for source in op.inputs])
        return type(self)(copies[self.output])
