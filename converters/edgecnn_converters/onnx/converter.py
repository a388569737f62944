from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from edgecnn_converters.converter import Converter, Plan
from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.onnx.builder import Builder
from edgecnn_converters.onnx.floats import FloatWriter
from edgecnn_converters.onnx.from_tensorflow import to_onnx
from edgecnn_converters.onnx.int8 import WEIGHT_LIMIT, Int8Writer, weighted_layers
from edgecnn_converters.quantization.calibration import Activations
from edgecnn_runtime.backends.onnx import import_onnxruntime
from edgecnn_runtime.card import ModelCard


class OnnxConverter(Converter):
    format = "onnx"
    weight_limit = WEIGHT_LIMIT
    dense_per_tensor = False
    thin_channels = (1, 3)

    @cached_property
    def layers(self) -> dict[str, int]:
        return weighted_layers(onnx.load_from_string(self._int8_model()))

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

    def _convert(self, plan: Plan, card: ModelCard, front_end: Graph | None) -> bytes:
        builder, pixels = Builder(), "image"
        if front_end:
            prepared = FloatWriter(to_onnx(front_end, "The photo front end"), builder).write(pixels)
            pixels = builder.add("QuantizeLinear", [prepared, builder.constant(1, np.float32)])
        if plan.precision.integer_arithmetic:
            model, ranges = self._calibrated(plan)
            writer: FloatWriter = Int8Writer(onnx.load_from_string(model), builder, ranges, plan)
        else:
            writer = FloatWriter(self._float_model, builder, fp16=plan.precision.weight_type == "float16")
        return builder.finish(writer.write(pixels), card)

    @cached_property
    def _float_model(self) -> onnx.ModelProto:
        return to_onnx(self.source.graph, self.source.loaded.name)

    def _prepare_int8(self, graph: Graph) -> bytes:
        return bytes(to_onnx(graph, self.source.loaded.name).SerializeToString())
