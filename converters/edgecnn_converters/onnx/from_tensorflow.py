"""The only module that knows tf2onnx."""

import logging

import onnx
import tf2onnx

from edgecnn_converters.errors import ConversionError
from edgecnn_converters.graph.ir import Graph, layer_name
from edgecnn_runtime.errors import first_line

# These load in onnxruntime 1.15 and in browsers.
OPSET, IR_VERSION = 17, 8


def to_onnx(graph: Graph, name: str) -> onnx.ModelProto:
    """A float model with a free batch size and known shapes."""
    function = graph.function()
    logger = logging.getLogger("tf2onnx")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        model: onnx.ModelProto = tf2onnx.convert.from_function(function, function.input_signature, opset=OPSET)[0]
    except Exception as error:  # tf2onnx raises whatever its handlers do.
        raise ConversionError(f"{name} cannot be converted to ONNX: {first_line(error)}") from error
    finally:
        logger.setLevel(level)
    # On an op that it lacks, tf2onnx logs, leaves TensorFlow's op in the graph, and returns as if all were well.
    for node in model.graph.node:
        if not onnx.defs.has(node.op_type, OPSET, node.domain):
            raise ConversionError(
                f"{name} cannot be exported to ONNX: its layer '{layer_name(node.name)}' needs the op {node.op_type}."
            )
    model.ir_version = IR_VERSION
    return onnx.shape_inference.infer_shapes(model)
