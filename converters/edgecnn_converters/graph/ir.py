"""A traced function as a graph of plain objects, with its weights frozen, which rewrites change in place."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from edgecnn_runtime.card import Shape

NodeShape = tuple[int | None, ...]

WEIGHTED = ("Conv2D", "DepthwiseConv2dNative", "MatMul")
_FLOAT = tf.compat.v1.AttrValue(type=tf.float32.as_datatype_enum)
INT32 = tf.compat.v1.AttrValue(type=tf.int32.as_datatype_enum)
_PASS_THROUGH = ("Identity", "StopGradient", "EnsureShape", "CheckNumerics")


@dataclass(eq=False)
class Node:
    """One tensor, and the TensorFlow op that makes it. Two ops are our own.

    `Output` picks output `attrs["index"]` of its input. `Affine` is x * scale + offset, with both constant along all
    but the last axis; rewrites remove every one.
    """

    op: str
    inputs: list["Node"] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    shape: NodeShape = ()
    name: str = ""
    value: NDArray[Any] | None = None
    is_float: bool = True

    def become(self, other: "Node") -> None:
        """Make every user of this node get `other`'s result."""
        self.op, self.inputs, self.attrs, self.value = other.op, list(other.inputs), dict(other.attrs), other.value

    def derive(self, op: str, *inputs: "Node", shape: NodeShape | None = None, **attrs: Any) -> "Node":
        """A new float node that counts as part of the same layer."""
        return Node(op, list(inputs), {"T": _FLOAT, **attrs}, self.shape if shape is None else shape, self.name)

    def setting(self, name: str, default: Any = None) -> Any:
        """An attribute as a Python value."""
        attr = self.attrs.get(name, default)
        if not isinstance(attr, tf.compat.v1.AttrValue):
            return attr
        value = getattr(attr, attr.WhichOneof("value"))
        return value.decode() if isinstance(value, bytes) else list(value.i) if attr.HasField("list") else value

    @property
    def channels_last(self) -> bool:
        return bool(self.setting("data_format", "NHWC") == "NHWC")

    @property
    def kernel(self) -> NDArray[Any] | None:
        """The weights of a convolution or dense layer in the usual layout: inputs, then outputs, on the last axes."""
        usual = self.channels_last and not self.setting("transpose_a") and not self.setting("transpose_b")
        return self.inputs[1].value if self.op in WEIGHTED and usual and self.is_float else None


def constant(value: Any, dtype: Any = np.float32) -> Node:
    array = np.asarray(value, dtype)
    return Node("Const", shape=array.shape, value=array, is_float=array.dtype == np.float32)


def layer_name(node_name: str) -> str:
    """The Keras layer in an op's name, which is model/layer/op."""
    scopes = node_name.split(";")[0].split("/")
    return scopes[max(0, len(scopes) - 2)]


class Graph:
    def __init__(self, image: Node, output: Node, library: Any) -> None:
        self.image, self.output, self._library = image, output, library

    @classmethod
    def trace(cls, function: Callable[[Any], Any], shape: Shape) -> Self:
        """`function` takes float32 pixels, NHWC, for any batch size."""
        traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec((None, *shape), tf.float32))
        frozen = convert_variables_to_constants_v2(traced, lower_control_flow=False, aggressive_inlining=True)
        definition = frozen.graph.as_graph_def()
        # With the weights frozen, the order that control edges kept among their reads no longer matters.
        for op in definition.node:
            op.input[:] = [name for name in op.input if not name.startswith("^")]
        with tf.Graph().as_default() as plain:
            tf.graph_util.import_graph_def(definition, name="")
        constants = _evaluate_constants(plain)
        nodes: dict[str, Node] = {}
        for operation in plain.get_operations():
            for tensor in operation.outputs:
                nodes[tensor.name] = _node_of(tensor, nodes, constants)
        return cls(nodes[frozen.inputs[0].name], nodes[frozen.outputs[0].name], definition.library)

    @property
    def input_shape(self) -> Shape:
        _, height, width, channels = self.image.shape
        assert height and width and channels
        return height, width, channels

    def nodes(self) -> list[Node]:
        """Every node that the output needs, each after its inputs."""
        ordered: dict[Node, None] = {}
        stack = [self.output]
        while stack:
            missing = [source for source in stack[-1].inputs if source not in ordered]
            if missing:
                stack.extend(reversed(missing))
            else:
                ordered[stack.pop()] = None
        return list(ordered)

    def users(self) -> dict[Node, list[Node]]:
        users = defaultdict(list)
        for node in self.nodes():
            for source in node.inputs:
                users[source].append(node)
        return users

    def copy(self) -> Self:
        copies: dict[Node, Node] = {self.image: self.image}
        for node in self.nodes():
            if node is not self.image:
                inputs = [copies[source] for source in node.inputs]
                copies[node] = Node(node.op, inputs, dict(node.attrs), node.shape, node.name, node.value, node.is_float)
        return type(self)(self.image, copies[self.output], self._library)

    def function(self, batch: int | None = None, outputs: Sequence[Node] | None = None) -> Any:
        """The graph as a `tf.function` of `image`. It returns the output, or a list of `outputs`."""
        definition = tf.compat.v1.GraphDef(library=self._library)
        names: dict[Node, str] = {}
        for number, node in enumerate(self.nodes()):
            if node.op == "Output":
                names[node] = f"{names[node.inputs[0]]}:{node.attrs['index']}"
                continue
            names[node] = f"{node.name or 'constant'}_{number}"
            attrs = {name: _attr(value) for name, value in node.attrs.items()}
            if node.value is not None:
                tensor = tf.make_tensor_proto(node.value)
                attrs = {"value": _AttrValue(tensor=tensor), "dtype": _AttrValue(type=tensor.dtype)}
            definition.node.add(
                name=names[node], op=node.op, input=[names[source] for source in node.inputs], attr=attrs
            )

        def run(image: Any) -> Any:
            wanted = [
                name if ":" in name else f"{name}:0" for name in (names[node] for node in outputs or [self.output])
            ]
            found = tf.graph_util.import_graph_def(definition, {names[self.image]: image}, wanted, name="")
            return found if outputs else tf.identity(found[0], name="probabilities")

        signature = tf.TensorSpec((batch, *self.input_shape), tf.float32, "image")
        return tf.function(run, input_signature=[signature], autograph=False)


_AttrValue = tf.compat.v1.AttrValue


def _attr(value: Any) -> Any:
    match value:
        case str():
            return _AttrValue(s=value.encode())
        case list():
            return _AttrValue(list=_AttrValue.ListValue(i=value))
    return value


def _node_of(tensor: Any, nodes: dict[str, Node], constants: dict[str, NDArray[Any]]) -> Node:
    operation = tensor.op
    if tensor.name in constants:
        return constant(constants[tensor.name], constants[tensor.name].dtype)
    inputs: list[Node] = [nodes[source.name] for source in operation.inputs]
    if operation.type in _PASS_THROUGH:
        return inputs[0]
    if operation.type == "IdentityN":
        return inputs[int(tensor.value_index)]
    shape = () if tensor.shape.rank is None else tuple(tensor.shape)
    is_float = tensor.dtype == tf.float32
    if tensor.value_index:
        first = nodes[operation.outputs[0].name]
        return Node("Output", [first], {"index": tensor.value_index}, shape, operation.name, is_float=is_float)
    attrs = {name: value for name, value in operation.node_def.attr.items() if not name.startswith("_")}
    return Node(operation.type, inputs, attrs, shape, operation.name, is_float=is_float)


def _evaluate_constants(graph: Any) -> dict[str, NDArray[Any]]:
    """The values that do not depend on the image and feed something that does."""
    varying: set[Any] = set()
    needed: dict[str, Any] = {}
    for operation in graph.get_operations():
        sources = [tensor.op for tensor in operation.inputs]
        if operation.type == "Placeholder" or operation.op_def.is_stateful or not varying.isdisjoint(sources):
            varying.add(operation)
            needed |= {tensor.name: tensor for tensor in operation.inputs if tensor.op not in varying}
    # Grappler would spend longer on the graph than running it takes.
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        return {name: np.asarray(value) for name, value in session.run(needed).items()}
