"""The only module that knows TensorFlow's TFLite converter."""

import re
from collections.abc import Iterable

import tensorflow as tf
from tensorflow.lite.python.convert import mlir_quantize
from tensorflow.lite.python.convert_phase import ConverterError

from edgecnn_converters.errors import ConversionError
from edgecnn_converters.graph.ir import Graph, layer_name
from edgecnn_runtime.errors import first_line


def to_tflite(graph: Graph, name: str, fp16: bool = False) -> bytes:
    """A model of float input and output, for a batch of 1. With `fp16`, its weights are fp16."""
    # Given the trackable object that its warning asks for, the converter loses the weights.
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph.function(batch=1).get_concrete_function()])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    if fp16:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.target_spec.supported_types = [tf.float16]
    try:
        return bytes(converter.convert())
    except ConverterError as error:
        lacking = re.findall(r"'tf\.(\w+)' op is neither", str(error))
        for node in graph.nodes():
            if node.op in lacking:
                raise ConversionError(
                    f"{name} cannot be exported to TFLite: its layer '{layer_name(node.name)}' needs the op {node.op}, "
                    "which is not built in."
                ) from error
        raise ConversionError(f"{name} cannot be converted to TFLite: {first_line(error)}") from error


def quantize(calibrated: bytes, float_tensors: Iterable[str]) -> bytes:
    """Static int8 for a model whose tensors carry their ranges. The ops that make `float_tensors` are left alone."""
    return bytes(
        mlir_quantize(
            calibrated,
            denylisted_nodes=list(float_tensors),
            # Per-channel dense weights break NNAPI and older TFLite Micro, and no version stamp warns of it.
            disable_per_channel_for_dense_layers=True,
        )
    )
