"""Calls tf2onnx, which converts what has no fused op."""

import logging
from collections.abc import Sequence
from typing import Any

import onnx

from edgecnn_converters.errors import ConversionError
from edgecnn_converters.fused.islands import Converted
from edgecnn_converters.fused.ops import Island
from edgecnn_converters.graph.ir import layer_path
from edgecnn_converters.onnx.builder import OPSET, Builder
from edgecnn_converters.onnx.mending import mend
from edgecnn_runtime.errors import first_line


def to_onnx(function: Any, name: str) -> onnx.ModelProto:
    from tf2onnx import optimizer, tfonnx

    # Without its optimizer of transposes, whose result changes from run to run. onnxruntime has its own.
    steps = ("ConstFold", "MergeDuplicatedNodes", "Reshape", "Identity", "BackToBack", "Einsum")
    optimizers = {step: getattr(optimizer, f"{step}Optimizer") for step in steps}
    traced = function.get_concrete_function()
    inputs, outputs = ([tensor.name for tensor in ends] for ends in (traced.inputs, traced.outputs))
    logger = logging.getLogger("tf2onnx")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        graph = tfonnx.process_tf_graph(traced.graph, opset=OPSET, input_names=inputs, output_names=outputs)
        mend(graph, traced.graph)
        model: onnx.ModelProto = optimizer.optimize_graph(graph, optimizers=optimizers).make_model(name)
    except Exception as error:  # tf2onnx raises whatever its handlers do.
        raise ConversionError(f"{name} cannot be converted to ONNX: {first_line(error)}") from error
    finally:
        logger.setLevel(level)
    for node in model.graph.node:
        refusal = f"{name} cannot be exported to ONNX: its layer '{layer_path(node.name)}'"
        # On an op that it lacks, tf2onnx logs, leaves TensorFlow's op in the graph, and returns as if all were well.
        if not onnx.defs.has(node.op_type, OPSET, node.domain):
            raise ConversionError(f"{refusal} needs the op {node.op_type}. Replace it.")
        if any(attribute.HasField("g") for attribute in node.attribute):
            raise ConversionError(f"{refusal} has a loop or a branch. Replace it.")
    return model


class Splicer:
    """Copies nodes of a converted model into a builder, as they are needed."""

    def __init__(self, converted: Converted[onnx.ModelProto], builder: Builder) -> None:
        self._converted, self._builder, graph = converted, builder, converted.model.graph
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._makers = {name: node for node in graph.node for name in node.output}
        self._names = {"": ""}

    def write(self, island: Island, inputs: Sequence[str]) -> str:
        converted, names = self._converted, self._names
        names |= {f"{converted.inputs[node]}:0": name for node, name in zip(island.inputs, inputs, strict=True)}
        wanted = converted.model.graph.output[converted.outputs.index(island.output)].name
        # In the order of each node's inputs, since tf2onnx's own order changes from run to run.
        stack = [wanted]
        while stack:
            if stack[-1] in names:
                stack.pop()
            elif stack[-1] in self._constants:
                names[stack[-1]] = self._builder.constant(onnx.numpy_helper.to_array(self._constants[stack[-1]]))
            elif missing := [name for name in self._makers[stack[-1]].input if name not in names]:
                stack += missing
            else:
                node = self._makers[stack[-1]]
                outputs = self._builder.add_like(node, [names[name] for name in node.input])
                names.update(zip(node.output, outputs, strict=False))
        return names[wanted]
