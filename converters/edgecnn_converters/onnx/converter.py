from collections.abc import Iterator
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from edgecnn_converters.converter import Activations, Converter
from edgecnn_converters.fused.depthwise_lanes import fill_depthwise_lanes
from edgecnn_converters.fused.islands import convert_islands
from edgecnn_converters.fused.ops import FusedGraph
from edgecnn_converters.onnx.builder import Builder
from edgecnn_converters.onnx.from_tensorflow import to_onnx
from edgecnn_converters.onnx.writer import OnnxWriter
from edgecnn_converters.quantization.quantizer import SEVEN_BITS
from edgecnn_runtime.backends.onnx import import_onnxruntime
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.precision import FP16


class OnnxConverter(Converter):
    format = "onnx"
    weight_scheme = SEVEN_BITS
    pixels_at_once = MappingProxyType({1: 4, 3: 4})

    @staticmethod
    def activations(content: bytes, batches: Iterator[NDArray[Any]]) -> Iterator[Activations]:
        model = onnx.load_from_string(content)
        constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        image = next(tensor.name for tensor in model.graph.input if tensor.name not in constants)
        varying, grids = {image: None}, {}
        for node in model.graph.node:
            if any(name in varying for name in node.input):
                varying |= dict.fromkeys(filter(None, node.output))
            # Where an op's inputs hold the scale and zero point of its output.
            at = {"QuantizeLinear": 1, "QLinearConv": 6, "QLinearMatMul": 6}.get(node.op_type)
            if at and len(node.input) > at + 1 and node.input[at] in constants:
                grids[node.output[0]] = constants[node.input[at]], constants[node.input[at + 1]].astype(np.float32)
            elif node.op_type in ("MaxPool", "Reshape", "Transpose") and node.input[0] in grids:
                grids[node.output[0]] = grids[node.input[0]]
        del model.graph.output[:]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in varying)

        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        for batch in batches:
            yield {
                name: (values - grids[name][1]) * grids[name][0] if name in grids else values
                for name, values in zip(varying, session.run(None, {image: batch}), strict=True)
                if name in grids or values.dtype.kind == "f"
            }

    def _write(self, graph: FusedGraph, card: ModelCard) -> bytes:
        fill_depthwise_lanes(graph)
        convert_islands(graph, None, partial(to_onnx, name=self._name), self._islands)
        builder = Builder(fp16=card.precision == FP16)
        return builder.finish(OnnxWriter(builder, self._islands).write(graph), card)
