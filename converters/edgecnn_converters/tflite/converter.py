import warnings
from collections.abc import Iterator
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from edgecnn_converters.converter import Activations, Converter
from edgecnn_converters.fused.islands import convert_islands
from edgecnn_converters.fused.ops import FusedGraph
from edgecnn_converters.quantization.quantizer import ONE_STEP_A_DENSE_LAYER
from edgecnn_converters.tflite.builder import Builder
from edgecnn_converters.tflite.flatbuffer import add_metadata, pack, unpack
from edgecnn_converters.tflite.from_tensorflow import to_tflite
from edgecnn_converters.tflite.metadata import STANDARD_METADATA, append_labels, standard_metadata
from edgecnn_converters.tflite.writer import TfliteWriter
from edgecnn_runtime.card import METADATA_KEY, ModelCard
from edgecnn_runtime.precision import FP16


class TfliteConverter(Converter):
    format = "tflite"
    weight_scheme = ONE_STEP_A_DENSE_LAYER
    pixels_at_once = MappingProxyType({1: 4, 3: 2})

    @staticmethod
    def activations(content: bytes, batches: Iterator[NDArray[Any]]) -> Iterator[Activations]:
        """Tensors are named by their index, since a file may have no other names."""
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

    def _write(self, graph: FusedGraph, card: ModelCard) -> bytes:
        convert_islands(graph, 1, partial(to_tflite, name=self._name), self._islands)
        model = TfliteWriter(Builder(fp16=card.precision == FP16), self._islands).write(graph)
        add_metadata(model, STANDARD_METADATA, standard_metadata(card))
        add_metadata(model, METADATA_KEY, card.to_json().encode())
        return append_labels(pack(model), card.labels)
