"""A traced function as a graph of plain objects, with its weights frozen, which rewrites change in place."""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, TypeVar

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
    """One tensor, and the TensorFlow op that makes it. Four ops are our own.

    `Output` picks output `attrs["index"]` of its input. `Affine` is x * scale + offset, with both constant along all
    but the last axis. `Gelu` and `HardSwish` are those activations.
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


def layer_path(node_name: str) -> str:
    """For messages: all between the model and the op, since a layer's function may add scopes of its own."""
    return "/".join(node_name.split(";")[0].split("/")[1:-1]) or layer_name(node_name)


class _HasInputs(Protocol):
    inputs: list[Any]


Vertex = TypeVar("Vertex", bound=_HasInputs)


def in_order(last: Vertex, stop_at: Container[Vertex] = ()) -> list[Vertex]:
    """All that `last` needs, each after its inputs. What lies behind `stop_at` is left out."""
    ordered: dict[Vertex, None] = {}
    stack = [last]
    while stack:
        missing = [] if stack[-1] in stop_at else [source for source in stack[-1].inputs if source not in ordered]
        if missing:
            stack.extend(reversed(missing))
        else:
            ordered[stack.pop()] = None
    return list(ordered)


def users_of(vertices: Sequence[Vertex]) -> dict[Vertex, list[Vertex]]:
    users = defaultdict(list)
    for vertex in vertices:
        for source in vertex.inputs:
            users[source].append(vertex)
    return users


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
        return in_order(self.output)

    def users(self) -> dict[Node, list[Node]]:
        return users_of(self.nodes())

    def function(
        self, batch: int | None = None, outputs: Sequence[Node] | None = None, inputs: Sequence[Node] | None = None
    ) -> Any:
        """A `tf.function` of the image or of `inputs`. It returns the output, or a list of `outputs`."""
        definition = tf.compat.v1.GraphDef(library=self._library)
        given, wanted = inputs or [self.image], outputs or [self.output]
        names: dict[Node, str] = {
            node: definition.node.add(name=f"input_{number}").name for number, node in enumerate(given)
        }
        for placeholder in definition.node:
            placeholder.op = "Placeholder"
            placeholder.attr["dtype"].CopyFrom(_FLOAT)

        def define(last: Node) -> str:
            for node in in_order(last, stop_at=names):
                if node in names:
                    continue
                if node.op == "Output":
                    names[node] = f"{names[node.inputs[0]]}:{node.attrs['index']}"
                elif node.op in ("Affine", "Gelu", "HardSwish"):
                    names[node] = define(_spelled_out(node))
                else:
                    names[node] = f"{node.name or 'constant'}_{len(names)}"
                    sources = [names[source] for source in node.inputs]
                    definition.node.add(name=names[node], op=node.op, input=sources, attr=_attrs(node))
            return names[last]

        results = [name if ":" in name else f"{name}:0" for name in map(define, wanted)]

        def run(*tensors: Any) -> Any:
            feeds = {names[node]: tensor for node, tensor in zip(given, tensors, strict=True)}
            found = tf.graph_util.import_graph_def(definition, feeds, results, name="")
            return found if outputs else found[0]

        signature = [tf.TensorSpec((batch, *node.shape[1:]), tf.float32, names[node]) for node in given]
        return tf.function(run, input_signature=signature, autograph=False)


def _spelled_out(node: Node) -> Node:
    """One of our own ops, in TensorFlow's."""
    result = source = node.inputs[0]
    if node.op == "Gelu":
        # The one spelling that both TFLite's converter and onnxruntime fuse.
        erf = node.derive("Erf", node.derive("Mul", source, constant(0.5**0.5)))
        return node.derive("Mul", node.derive("Mul", source, constant(0.5)), node.derive("AddV2", erf, constant(1)))
    if node.op == "HardSwish":
        gate = node.derive("Relu6", node.derive("AddV2", source, constant(3)))
        return node.derive("Mul", node.derive("Mul", source, gate), constant(1 / 6))
    for op, values, neutral in (("Mul", node.attrs["scale"], 1), ("AddV2", node.attrs["offset"], 0)):
        if np.any(values != neutral):
            result = node.derive(op, result, constant(values if np.ptp(values) else values[0]))
    return result


def _attrs(node: Node) -> dict[str, Any]:
    if node.value is None:
        return {name: _attr(value) for name, value in node.attrs.items()}
    tensor = tf.make_tensor_proto(node.value)
    return {"value": _AttrValue(tensor=tensor), "dtype": _AttrValue(type=tensor.dtype)}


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
