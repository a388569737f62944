"""Corrects the ops that tf2onnx gets wrong, in its own graph, where they still have TensorFlow's names."""

from typing import Any

import numpy as np
import tensorflow as tf


def mend(graph: Any, traced: Any) -> None:
    for operation in traced.get_operations():
        if operation.type in _MENDS and (node := graph.get_node_by_name(operation.name)):
            _MENDS[operation.type](graph, node, operation)


def _resize_to_sizes(graph: Any, transpose: Any, operation: Any) -> None:
    """It writes scales, which round down: 224 times 180/224 is 179 in float32."""
    resize = transpose.inputs[0]
    size = graph.make_const(f"{operation.name}/size", np.array(operation.outputs[0].shape[1:3], np.int64))
    batch_and_channels = graph.make_node("Shape", resize.input[:1], {"end": 2})
    sizes = graph.make_node("Concat", batch_and_channels.output + size.output, {"axis": 0})
    graph.replace_inputs(resize, [resize.input[0], "", "", *sizes.output])


def _pick_nearest(graph: Any, transpose: Any, operation: Any) -> None:
    """Midway between two pixels, ONNX may take the other one. So TensorFlow is asked which it takes."""
    positions = np.indices(operation.inputs[0].shape[1:3], np.int32)[..., np.newaxis]
    settings = {name: operation.get_attr(name) for name in ("align_corners", "half_pixel_centers")}
    picked = tf.raw_ops.ResizeNearestNeighbor(images=positions, size=operation.outputs[0].shape[1:3], **settings)
    result = transpose.inputs[0].inputs[0].input[0]
    for axis, indices in ((1, picked[0, :, 0, 0]), (2, picked[1, 0, :, 0])):
        constant = graph.make_const(f"{operation.name}/indices{axis}", indices.numpy())
        (result,) = graph.make_node("Gather", [result, *constant.output], {"axis": axis}).output
    graph.replace_all_inputs(transpose.output[0], result)


def _pad_output(graph: Any, convolution: Any, operation: Any) -> None:
    """Where the stride is longer than the kernel, it writes negative pads, which ONNX forbids."""
    pads = np.reshape(convolution.get_attr_value("pads", [0, 0]), (2, -1))
    if pads.min() < 0:
        convolution.set_attr("output_padding", (-pads.sum(axis=0)).clip(0).tolist())
        convolution.set_attr("pads", pads.clip(0).ravel().tolist())


_MENDS = {
    "ResizeBilinear": _resize_to_sizes,
    "ResizeNearestNeighbor": _pick_nearest,
    "Conv2DBackpropInput": _pad_output,
}
