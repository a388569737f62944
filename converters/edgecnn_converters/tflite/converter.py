import math
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from edgecnn_converters.converter import Converter, Plan
from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.quantization.calibration import Activations
from edgecnn_converters.tflite.edits import prepend, take_uint8, tidy
from edgecnn_converters.tflite.flatbuffer import (
    WEIGHTED,
    Op,
    add_metadata,
    is_constant,
    oldest_runtime,
    op_of,
    pack,
    set_oldest_runtime,
    unpack,
)
from edgecnn_converters.tflite.from_tensorflow import quantize, to_tflite
from edgecnn_converters.tflite.metadata import STANDARD_METADATA, append_labels, standard_metadata
from edgecnn_runtime.card import METADATA_KEY, ModelCard

_MOVES_DATA = (Op.MAX_POOL_2D, Op.PAD, Op.RESHAPE, Op.TRANSPOSE)
# The first runtime with QUANTIZE, which is added after TensorFlow has stamped the file.
_OLDEST_FOR_EDITS = (1, 14, 0)


class TfliteConverter(Converter):
    format = "tflite"
    weight_limit = 127
    dense_per_tensor = True
    thin_channels = (1,)

    @cached_property
    def layers(self) -> dict[str, int]:
        model = unpack(self._int8_model())
        tensors = model.subgraphs[0].tensors
        return {
            tensors[operator.outputs[0]].name.decode(): math.prod(tensors[operator.inputs[1]].shape.tolist())
            for operator in model.subgraphs[0].operators
            if op_of(model, operator) in WEIGHTED and is_constant(model, tensors[operator.inputs[1]])
        }

    @staticmethod
    def activations(content: bytes, batches: Iterator[NDArray[Any]]) -> Iterator[Activations]:
        """Tensors are named by their index, since a finished file has no other names."""
        graph = unpack(content).subgraphs[0]
        with warnings.catch_warnings(action="ignore"):  # It warns that keeping every tensor takes memory.
            interpreter = Interpreter(model_content=content, experimental_preserve_all_tensors=True)
        interpreter.allocate_tensors()
        details = {tensor["index"]: tensor for tensor in interpreter.get_tensor_details()}
        varying = [int(graph.inputs[0])]
        for operator in graph.operators:
            if any(index in varying for index in operator.inputs):
                varying += map(int, operator.outputs)
        grids = {index: details[index]["quantization"] for index in varying}
        real = [index for index in varying if grids[index][0] or details[index]["dtype"] == np.float32]
        for batch in batches:
            seen: dict[int, list[NDArray[Any]]] = {index: [] for index in real}
            for image in batch:
                interpreter.set_tensor(varying[0], image[np.newaxis])
                interpreter.invoke()
                for index in real:
                    seen[index].append(interpreter.get_tensor(index))
            yield {
                str(index): (np.stack(values, dtype=np.float32) - grids[index][1]) * (grids[index][0] or 1)
                for index, values in seen.items()
            }

    def _convert(self, plan: Plan, card: ModelCard, front_end: Graph | None) -> bytes:
        if plan.precision.integer_arithmetic:
            model = unpack(self._quantized(plan))
        else:
            model = unpack(
                to_tflite(self.source.graph, self.source.loaded.name, fp16=plan.precision.weight_type == "float16")
            )
        take_uint8(model)
        oldest = max(_OLDEST_FOR_EDITS, oldest_runtime(model))
        if front_end:
            front = unpack(to_tflite(front_end, "The photo front end"))
            take_uint8(front)
            oldest = max(oldest, oldest_runtime(front))
            prepend(front, model)
        tidy(model)
        set_oldest_runtime(model, oldest)
        add_metadata(model, STANDARD_METADATA, standard_metadata(card))
        add_metadata(model, METADATA_KEY, card.to_json().encode())
        return append_labels(pack(model), card.labels)

    def _quantized(self, plan: Plan) -> bytes:
        content, ranges = self._calibrated(plan)
        model = unpack(content)
        graph = model.subgraphs[0]
        pixels = self._pixel_tensors(model)
        logits = graph.operators[-1].inputs if op_of(model, graph.operators[-1]) == Op.SOFTMAX else ()
        for index, tensor in enumerate(graph.tensors):
            if str(index) in ranges:
                low, high = (0.0, 255.0) if index in pixels else ranges.of(str(index), plan.calibration)
                if index in logits:
                    low, high = ranges.of_logits(str(index), len(self.source.card.labels))
                tensor.quantization = schema.QuantizationParametersT(min=[low], max=[high])
        return quantize(pack(model), sorted(self._left_in_float(model, pixels, plan.float_layers)))

    @staticmethod
    def _pixel_tensors(model: Any) -> set[int]:
        """The input, and what only rearranges it. These are whole numbers of 0..255, which int8 holds exactly."""
        graph = model.subgraphs[0]
        pixels = {graph.inputs[0]}
        for operator in graph.operators:
            if op_of(model, operator) in _MOVES_DATA and operator.inputs[0] in pixels:
                pixels.update(operator.outputs)
        return pixels

    def _left_in_float(self, model: Any, pixels: set[int], float_layers: frozenset[str]) -> set[str]:
        """Whatever does not lie between two int8 layers, the softmax above all. It is cheap, and spares a rounding."""
        graph = model.subgraphs[0]
        names = [tensor.name.decode() for tensor in graph.tensors]
        operators = [operator for operator in graph.operators if names[operator.outputs[0]] not in float_layers]
        after: set[int] = set()
        before: set[int] = set()
        for operator in operators:
            if names[operator.outputs[0]] in self.layers or not after.isdisjoint(operator.inputs):
                after.update(operator.outputs)
        for operator in reversed(operators):
            if names[operator.outputs[0]] in self.layers or not before.isdisjoint(operator.outputs):
                before.update(operator.inputs)
        made = {index for operator in graph.operators for index in operator.outputs}
        return {names[index] for index in made - (after & before) - pixels} - (self.layers.keys() - float_layers)

    def _prepare_int8(self, graph: Graph) -> bytes:
        return to_tflite(graph, self.source.loaded.name)
