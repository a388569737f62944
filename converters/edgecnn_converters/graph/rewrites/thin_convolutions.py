"""Thickens a first convolution of one or three channels, on which int8 kernels waste most of their lanes.

In NHWC, a row of W pixels of C channels is also a row of W/4 groups of 4C channels: no byte moves. The convolution
runs over groups and gives the outputs of a whole group at once, which are again already where they belong.
"""

import math

import numpy as np

from edgecnn_converters.graph.ir import INT32, Graph, Node, constant
from edgecnn_converters.graph.rewrites.reshapes import reshaped

# How many channels an int8 dot product takes at once.
_LANES = 4
# The new kernel is mostly zeros, so it is larger. It may add this share to the model's weights.
_MOST_GROWTH = 0.1


def thicken_thin_convolutions(graph: Graph, thin: tuple[int, ...]) -> None:
    """`thin` is the numbers of input channels for which it pays."""
    room = _MOST_GROWTH * sum(node.kernel.size for node in graph.nodes() if node.kernel is not None)
    users = graph.users()
    for node in graph.nodes():
        if node.op == "Conv2D" and node.kernel is not None and _is_thin(node, thin):
            chain = [node]
            for followers in (("BiasAdd",), ("Relu", "Relu6")):
                if len(users[chain[-1]]) == 1 and users[chain[-1]][0].op in followers:
                    chain += users[chain[-1]]
            _thicken(chain, math.lcm(_LANES, node.setting("strides")[2]), room)


def _is_thin(conv: Node, thin: tuple[int, ...]) -> bool:
    plain = conv.setting("padding") != "EXPLICIT" and conv.setting("dilations", [1] * 4) == [1] * 4
    source = conv.inputs[0]
    return (
        plain
        and source.shape[3] in thin
        and source.shape[3] == np.asarray(conv.kernel).shape[2]
        and None not in source.shape[1:]
    )


def _thicken(chain: list[Node], group: int, room: float) -> None:
    """`chain` is the convolution with the bias and activation that are fused into it."""
    conv, source, kernel = chain[0], chain[0].inputs[0], np.asarray(chain[0].kernel)
    height, width, channels = (length or 0 for length in source.shape[1:])
    rows, columns, filters = (length or 0 for length in conv.shape[1:])
    _, row_stride, stride, _ = conv.setting("strides")
    if width % group:
        return
    per_group = group // stride
    groups_out = math.ceil(columns / per_group)
    row_padding = max(0, (rows - 1) * row_stride + kernel.shape[0] - height)
    left = max(0, (columns - 1) * stride + kernel.shape[1] - width) // 2
    groups_left = math.ceil(left / group)
    first = groups_left * group - left
    span = math.ceil((first + (per_group - 1) * stride + kernel.shape[1]) / group)

    spread = np.zeros((kernel.shape[0], span * group, channels, per_group, filters), np.float32)
    for output in range(per_group):
        spread[:, first + output * stride :][:, : kernel.shape[1], :, output] = kernel
    groups_right = groups_out + span - 1 - groups_left - width // group
    if groups_right < 0 or spread.size - kernel.size > room:
        return
    padding = [0, 0, row_padding // 2, row_padding - row_padding // 2, groups_left, groups_right, 0, 0]
    result = conv.derive(
        "Conv2D",
        reshaped(source, (None, height, width // group, group * channels)),
        constant(spread.reshape(kernel.shape[0], span, group * channels, per_group * filters)),
        shape=(None, rows, groups_out, per_group * filters),
        strides=[1, row_stride, 1, 1],
        **({"padding": "EXPLICIT", "explicit_paddings": padding} if any(padding) else {"padding": "VALID"}),
    )
    for follower in chain[1:]:
        biases = [constant(np.tile(np.asarray(bias.value), per_group)) for bias in follower.inputs[1:]]
        result = follower.derive(follower.op, result, *biases, shape=result.shape)
    result = reshaped(result, (None, rows, groups_out * per_group, filters))
    if columns % per_group:
        window = constant([0, 0, 0, 0], np.int32), constant([-1, -1, columns, -1], np.int32)
        result = conv.derive("Slice", result, *window, Index=INT32)
    chain[-1].become(result)
