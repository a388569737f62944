"""Runs fused ops one at a time, in float. A quantized op's result is rounded to its grid, as the file's would be."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn_converters.batches import in_batches
from edgecnn_converters.fused.ops import RELU, UNIT_INTERVAL, FusedGraph, Grid, Island, Op, Window

Tensor = Any


def compute(op: Op, inputs: Sequence[Tensor]) -> Tensor:
    result = _KERNELS[op.kind](op, *inputs)
    if not op.grid_clamps:
        result = tf.nn.relu(result) if op.clamp == RELU else tf.nn.relu6(result)
    return result if op.grid is None or op.kind in ("image", "reshape") else rounded(result, op.grid)


def rounded(values: Tensor, grid: Grid) -> Tensor:
    low, high = grid.range
    return tf.raw_ops.FakeQuantWithMinMaxArgs(inputs=values, min=low, max=high)


class Run:
    """A batch of pictures on its way through a graph. It holds just the tensors that are still needed."""

    def __init__(self, ops: Sequence[Op], images: NDArray[np.uint8]) -> None:
        self._ops, self._done = ops, 1
        self._uses = Counter(source for op in ops for source in op.inputs)
        self.values: dict[Op, Tensor] = {ops[0]: tf.constant(images.astype(np.float32))}

    def advance(self, position: int) -> None:
        """Compute every op before the one at `position`."""
        for op in self._ops[self._done : position]:
            self.values[op] = compute(op, [self.values[source] for source in op.inputs])
            for source in op.inputs:
                self._uses[source] -= 1
                if not self._uses[source]:
                    del self.values[source]
        self._done = max(self._done, position)

    def __iter__(self) -> Iterator[tuple[Op, Tensor]]:
        for position, op in enumerate(self._ops):
            self.advance(position + 1)
            yield op, self.values[op]


def predict(graph: FusedGraph, images: NDArray[np.uint8]) -> NDArray[np.float32]:
    ops = graph.ops()

    def run_batch(batch: NDArray[np.uint8]) -> Tensor:
        run = Run(ops, batch)
        run.advance(len(ops))
        return run.values[graph.output]

    return in_batches(run_batch, images)


def _conv(op: Op, values: Tensor) -> Tensor:
    window, weights = op.window, op.weights
    if window == Window() and op.groups == 1:
        # oneDNN's own 1x1 convolution is a hundred times slower on a batch of one.
        product = tf.matmul(tf.reshape(values, (-1, values.shape[-1])), weights[0, 0])
        return tf.reshape(tf.nn.bias_add(product, op.bias), (-1, *op.shape))
    if op.is_depthwise and window == Window() and op.groups == op.shape[-1]:
        return tf.nn.bias_add(values * weights.ravel(), op.bias)
    strides, padding = [1, *window.strides, 1], [[0, 0], *map(list, window.padding), [0, 0]]
    if op.is_depthwise and window.strides[0] == window.strides[1]:
        by_channel = weights.reshape(*window.size, op.groups, -1)
        result = tf.nn.depthwise_conv2d(values, by_channel, strides, padding, dilations=window.dilations)
    else:
        # Group by group, since a grouped convolution has no gradient on the CPU.
        groups = zip(tf.split(values, op.groups, axis=3), np.split(weights, op.groups, axis=3), strict=True)
        result = tf.concat([tf.nn.conv2d(*group, strides, padding, dilations=window.dilations) for group in groups], 3)
    return tf.nn.bias_add(result, op.bias)


def _pool(pool: Callable[..., Tensor]) -> Callable[[Op, Tensor], Tensor]:
    return lambda op, x: pool(x, op.window.size, op.window.strides, "SAME" if op.window.is_padded else "VALID")


def _swish(op: Op, values: Tensor) -> Tensor:
    gate = tf.sigmoid(values)
    return values * (rounded(gate, UNIT_INTERVAL) if op.grid else gate)


@lru_cache(maxsize=256)
def _function_of(island: Island) -> Any:
    return island.graph.function(inputs=island.inputs, outputs=[island.output])


_KERNELS: dict[str, Callable[..., Tensor]] = {
    "conv": _conv,
    "dense": lambda op, x: tf.nn.bias_add(tf.matmul(x, op.weights), op.bias),
    "add": lambda op, x, y: x + y,
    "mul": lambda op, x, y: x * y,
    "shift": lambda op, x: tf.nn.bias_add(x, op.bias),
    "clamp": lambda op, x: x,
    "hard_swish": lambda op, x: x * tf.nn.relu6(x + 3) * (1 / 6),
    "swish": _swish,
    "sigmoid": lambda op, x: tf.sigmoid(x),
    "tanh": lambda op, x: tf.tanh(x),
    "leaky_relu": lambda op, x: tf.nn.leaky_relu(x, op.slope),
    "softmax": lambda op, x: tf.nn.softmax(x),
    "max_pool": _pool(tf.nn.max_pool2d),
    "average_pool": _pool(tf.nn.avg_pool2d),
    "mean": lambda op, x: tf.reshape(tf.reduce_mean(x, (1, 2)), (-1, *op.shape)),
    "concat": lambda op, *parts: tf.concat(parts, op.axis + 1),
    "pad": lambda op, x: tf.pad(x, ((0, 0), *op.widths)),
    "reshape": lambda op, x: tf.reshape(x, (-1, *op.shape)),
    "slice": lambda op, x: tf.slice(x, (0, op.first_row, 0, 0), (-1, *op.shape)),
    "transpose": lambda op, x: tf.transpose(x, (0, *(axis + 1 for axis in op.order))),
    "quantize": lambda op, x: x,
    "dequantize": lambda op, x: x,
    "tensorflow": lambda op, *inputs: _function_of(op.island)(*inputs)[0],
}
