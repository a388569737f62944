"""Gives a dilated convolution its dilation back. TensorFlow spreads the picture over the batch instead."""

import numpy as np

from edgecnn_converters.graph.ir import Graph, constant


def find_dilations(graph: Graph) -> None:
    """Needs channels-last convolutions. Leaves one Conv2D with explicit padding for each, with no SpaceToBatchND."""
    for node in graph.nodes():
        conv = node.inputs[0] if node.op == "BatchToSpaceND" else node
        if conv is node or conv.kernel is None or conv.kernel.ndim != 4 or conv.inputs[0].op != "SpaceToBatchND":
            continue
        source, block, padding, crops = *conv.inputs[0].inputs, node.inputs[2]
        if block.value is None or padding.value is None or crops.value is None or conv.setting("padding") != "VALID":
            continue
        if len(block.value) == 2 and set(conv.setting("strides")) == {1} and np.all(padding.value >= crops.value):
            # As a grouped convolution, since TensorFlow's depthwise one has no dilation on the CPU.
            kernel = conv.kernel if conv.op == "Conv2D" else conv.kernel.reshape(*conv.kernel.shape[:2], 1, -1)
            settings = {
                "strides": [1, 1, 1, 1],
                "dilations": [1, *block.value.tolist(), 1],
                "padding": "EXPLICIT",
                "explicit_paddings": [0, 0, *(padding.value - crops.value).ravel().tolist(), 0, 0],
            }
            node.become(node.derive("Conv2D", source, constant(kernel), shape=node.shape, **settings))
