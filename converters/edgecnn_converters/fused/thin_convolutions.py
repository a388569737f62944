"""Thickens a first convolution of one or three channels, on which int8 kernels waste most of their lanes.

In NHWC, a row of W pixels of C channels is also a row of W/4 groups of 4C channels: no byte moves. The convolution
runs over groups and gives the outputs of a whole group at once, which are again already where they belong.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edgecnn_converters.fused.ops import FusedGraph, Op, Window

# The new kernel is mostly zeros, so it is larger. It may add this share to the model's weights.
_MOST_GROWTH = 0.1


def thicken_thin_convolutions(graph: FusedGraph, pixels: Mapping[int, int]) -> None:
    """`pixels` is how many to take at once, for each number of input channels with which it pays."""
    room = _MOST_GROWTH * sum(layer.weights.size for layer in graph.layers())
    for layer in graph.layers():
        is_plain = layer.kind == "conv" and layer.groups == 1 and layer.window.dilations == (1, 1)
        if layer.grid and is_plain and layer.inputs[0].shape[2] in pixels:
            _thicken(layer, pixels[layer.inputs[0].shape[2]], room)


def _thicken(conv: Op, pixels: int, room: float) -> None:
    (source,), kernel = conv.inputs, np.asarray(conv.kernel)
    (height, width, channels), (rows, columns, filters) = source.shape, conv.shape
    (row_stride, stride), (row_padding, (left, _)) = conv.window.strides, conv.window.padding
    group = math.lcm(pixels, stride)
    if width % group:
        return
    per_group = group // stride
    groups_out = math.ceil(columns / per_group)
    groups_left = math.ceil(left / group)
    first = groups_left * group - left
    span = math.ceil((first + (per_group - 1) * stride + kernel.shape[1]) / group)

    spread = np.zeros((kernel.shape[0], span * group, channels, per_group, filters), kernel.dtype)
    for output in range(per_group):
        spread[:, first + output * stride :][:, : kernel.shape[1], :, output] = kernel
    groups_right = groups_out + span - 1 - groups_left - width // group
    if groups_right < 0 or spread.size - kernel.size > room:
        return
    thick = replace(
        conv,
        inputs=[source.reshaped((height, width // group, group * channels))],
        shape=(rows, groups_out, per_group * filters),
        kernel=spread.reshape(kernel.shape[0], span, group * channels, per_group * filters),
        steps=np.tile(np.asarray(conv.steps), per_group),
        bias=np.tile(np.asarray(conv.bias), per_group),
        window=Window((kernel.shape[0], span), (row_stride, 1), padding=(row_padding, (groups_left, groups_right))),
    )
    result = thick.reshaped((rows, groups_out * per_group, filters))
    conv.become(Op("slice", [result], conv.shape, conv.name, grid=conv.grid) if columns % per_group else result)
