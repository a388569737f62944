"""Runs a TensorFlow graph again as straight float32 arithmetic, which is all that the formats have in common.

Whatever does not depend on the image is computed on the way. So a branch is taken, a loop of a known length is
unrolled, and a variable that the graph assigns to, as pruning does with its masks, becomes its new value.
"""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from typing import Any

import numpy as np
import tensorflow as tf

from edgecnn_converters.loading.graph_defs import all_nodes, node_of
from edgecnn_converters.loading.raw_ops import call_op, computes_in_16_bits, definition_of, widened
from edgecnn_converters.loading.shapes import Lengths, constant_target, is_shape_arithmetic, lengths_after, lengths_of
from edgecnn_converters.loading.tensor_lists import LIST_OPS, MOST_STEPS, TOO_LONG

_NOT_STRAIGHT = {"AssignVariableOp", "If", "StatelessIf", "Switch", "While", "StatelessWhile"}
_PASSING = {"Identity", "IdentityN", "EnsureShape", "PlaceholderWithDefault", "NoOp", "Assert"}


class _NoValue(Enum):
    NOT_TAKEN = "in a branch that is not taken"
    UNDECIDED = "behind a branch or a loop that depends on the image"


class _Known:
    """A value that does not depend on the image."""

    def __init__(self, value: Any) -> None:
        with tf.init_scope():
            tensor = tf.convert_to_tensor(value)
            self.eager = tensor if widened(tensor.dtype) == tensor.dtype else tf.cast(tensor, tf.float32)
        self._constant = None

    def constant(self) -> Any:
        """One node however often it is used, so that the steps of a loop share their weights."""
        if self._constant is None:
            self._constant = self.eager if self.eager.dtype == tf.resource else tf.constant(self.eager.numpy())
        return self._constant


def needs_lowering(graph: Any) -> bool:
    return computes_in_16_bits(graph) or any(
        node.op in _NOT_STRAIGHT
        # A dense layer on a feature map, which hides the shapes of all that follows it.
        or "/Tensordot" in node.name
        # Keras 2's grouped convolutions, in a call that freezing does not open.
        or ("_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b)
        for node in all_nodes(graph)
    )


def lower(graph: Any, known: Mapping[str, Any], image: str, batch: Any, output: str, fixed: int | None = None) -> Any:
    """A GraphDef's `output`, with `batch` as its node `image`, and the `known` values for other nodes.

    None if the way there depends on the image. `fixed` is the batch size that the graph's shapes were written for.
    """
    bound = {name: _Known(value) for name, value in known.items()} | {image: batch}
    (result,) = _Lowering(graph.library, fixed).run(graph.node, bound, [output])
    return None if isinstance(result, _NoValue) else _tensor(result)


def lower_function(function: Callable[[Any], Any], image: Any, batch: Any) -> Any:
    """`lower` for a function of a tensor that fits the specification `image`."""
    with tf.init_scope():
        traced = tf.function(function, autograph=False).get_concrete_function(image)
        values = {id(variable.handle): variable.numpy() for variable in traced.variables}
    source, *captures = (tensor.op.name for tensor in traced.inputs)
    known = {name: values.get(id(held), held) for name, held in zip(captures, traced.captured_inputs, strict=True)}
    return lower(traced.graph.as_graph_def(), known, source, batch, traced.outputs[0].name, image.shape[0])


class _Lowering:
    def __init__(self, library: Any, fixed_batch: int | None) -> None:
        self._functions = {function.signature.name: function for function in library.function}
        self._fixed_batch = fixed_batch
        self._assigned: dict[Any, Any] = {}
        self._lengths: dict[Any, Lengths] = {}

    def run(self, definitions: Iterable[Any], bound: dict[str, Any], wanted: list[str]) -> list[Any]:
        nodes = {node.name: node for node in definitions}
        results: dict[str, Any] = {name: [value] for name, value in bound.items()}

        def value_of(tensor: str) -> Any:
            name, *place = tensor.split(":")
            if isinstance(outputs := results[name], _NoValue):
                return outputs
            # Within a function, a tensor is node:output:index.
            is_named = len(place) == 2 and nodes[name].op not in self._functions
            first = [arg.name for arg in definition_of(nodes[name].op).output_arg].index(place[0]) if is_named else 0
            return outputs[first + int(place[-1]) if place else 0]

        stack = [node_of(tensor) for tensor in wanted]
        while stack:
            if (name := stack.pop()) in results:
                continue
            node = nodes[name]
            if missing := [source for source in map(node_of, node.input) if source not in results]:
                stack += [name, *reversed(missing)]
            elif any(results[source[1:]] is _NoValue.NOT_TAKEN for source in node.input if source[0] == "^"):
                results[name] = _NoValue.NOT_TAKEN
            else:
                results[name] = self._outputs(node, [value_of(source) for source in node.input if source[0] != "^"])
        return [value_of(tensor) for tensor in wanted]

    def _outputs(self, node: Any, inputs: list[Any]) -> Any:
        if node.op == "Merge":
            return [value for value in inputs if value is not _NoValue.NOT_TAKEN][:1] or _NoValue.NOT_TAKEN
        if lacking := [reason for reason in _NoValue if any(value is reason for value in inputs)]:
            return lacking[0]
        is_known = [isinstance(value, _Known) for value in inputs]
        match node.op:
            case "Const":
                return [_Known(tf.make_ndarray(node.attr["value"].tensor))]
            case "Switch" if is_known[1]:
                return [_NoValue.NOT_TAKEN, inputs[0]] if inputs[1].eager.numpy() else [inputs[0], _NoValue.NOT_TAKEN]
            case "If" | "StatelessIf" if is_known[0]:
                return self._call(node.attr["then_branch" if inputs[0].eager.numpy() else "else_branch"], inputs[1:])
            case "Switch" | "If" | "StatelessIf" | "Case" | "StatelessCase":
                return _NoValue.UNDECIDED
            case "While" | "StatelessWhile":
                return self._unroll(node, inputs)
            case "PartitionedCall" | "StatefulPartitionedCall":
                return self._call(node.attr["f"], inputs)
            case op if op in self._functions:
                return self._call(op, inputs)
            case "ReadVariableOp":
                return [self._assigned.get(inputs[0], inputs[0])]
            case "ResourceGather":
                return [tf.gather(_tensor(self._assigned.get(inputs[0], inputs[0])), _tensor(inputs[1]))]
            case "AssignAddVariableOp" | "AssignSubVariableOp":  # A counter, or a moving average.
                return []
            case "AssignVariableOp":
                self._assigned[inputs[0]] = inputs[1]
                return []
            case op if op in _PASSING:
                return inputs
            case op if op.startswith("TensorList") or op in LIST_OPS:
                values = [value.eager if isinstance(value, _Known) else value for value in inputs]
                with tf.name_scope(f"{node.name}/"):
                    made = LIST_OPS[op](*values) if op in LIST_OPS else None
                return _NoValue.UNDECIDED if made is None else [made]
        return self._compute(node, inputs, is_known)

    def _compute(self, node: Any, inputs: list[Any], is_known: list[bool]) -> list[Any]:
        if all(is_known) and not definition_of(node.op).is_stateful:
            with tf.init_scope():
                return [_Known(value) for value in call_op(node, [value.eager for value in inputs], node.name)]
        tensors = [_tensor(value) for value in inputs]
        target = self._lengths_in(inputs[1]) if node.op == "Reshape" else None
        if target and (lengths := constant_target(tensors[0], target, self._fixed_batch)):
            return [tf.reshape(tensors[0], lengths, name=node.name)]
        outputs = call_op(node, tensors, node.name)
        if node.op == "Cast" and outputs[0].dtype == tensors[0].dtype:
            return tensors
        found = lengths_of(tensors[0], outputs[0].dtype) if node.op == "Shape" else None
        if outputs and is_shape_arithmetic(node, outputs[0]):
            found = lengths_after(node, [self._lengths_in(value) for value in inputs])
        if found and found.values.all():
            return [_Known(found.values)]
        if found:
            self._lengths[outputs[0].ref()] = found
        return outputs

    def _lengths_in(self, value: Any) -> Lengths | None:
        return Lengths(np.asarray(value.eager)) if isinstance(value, _Known) else self._lengths.get(value.ref())

    def _call(self, callee: Any, inputs: list[Any]) -> list[Any]:
        function = self._functions[callee if isinstance(callee, str) else callee.func.name]
        bound = {argument.name: value for argument, value in zip(function.signature.input_arg, inputs, strict=True)}
        return self.run(function.node_def, bound, [function.ret[out.name] for out in function.signature.output_arg])

    def _unroll(self, loop: Any, state: list[Any]) -> Any:
        for _ in range(MOST_STEPS + 1):
            (goes_on,) = self._call(loop.attr["cond"], state)
            if not isinstance(goes_on, _Known):
                return _NoValue.UNDECIDED
            if not goes_on.eager.numpy():
                return state
            state = self._call(loop.attr["body"], state)
        raise ValueError(TOO_LONG)


def _tensor(value: Any) -> Any:
    return value.constant() if isinstance(value, _Known) else value
