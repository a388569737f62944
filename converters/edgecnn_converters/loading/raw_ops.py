"""Calls the TensorFlow op that a graph's node describes, on other inputs, in float32 where the node has 16 bits."""

import inspect
from functools import cache
from itertools import islice
from typing import Any

import tensorflow as tf

from edgecnn_converters.loading.graph_defs import all_nodes

_HALF_TYPES = (tf.float16, tf.bfloat16)
# Where Python's name for an attribute is not the graph's.
_RENAMED = {"squeeze_dims": "axis"}
_OPS = tf.Graph()


def widened(dtype: Any) -> Any:
    return tf.float32 if dtype in _HALF_TYPES else dtype


def computes_in_16_bits(graph: Any) -> bool:
    halves = [dtype.as_datatype_enum for dtype in _HALF_TYPES]
    return any(node.op == "Cast" and node.attr["DstT"].type in halves for node in all_nodes(graph))


@cache
def definition_of(op: str) -> Any:
    return _OPS.op_def_for_type(op)


def call_op(node: Any, inputs: list[Any], name: str) -> list[Any]:
    # For floats, TensorFlow 1's Div is what it later called RealDiv.
    op = "RealDiv" if node.op == "Div" and inputs[0].dtype.is_floating else node.op
    parameters = _parameters_of(op)
    arguments, rest = {}, iter(inputs)
    for parameter, argument in zip(parameters, definition_of(op).input_arg, strict=False):
        if argument.number_attr:
            arguments[parameter] = list(islice(rest, node.attr[argument.number_attr].i))
        elif argument.type_list_attr:
            arguments[parameter] = list(islice(rest, len(node.attr[argument.type_list_attr].list.type)))
        else:
            arguments[parameter] = next(rest)
    for key, attribute in node.attr.items():
        if (parameter := _RENAMED.get(key, key)) in parameters:
            arguments[parameter] = _value_of(attribute)
    return list(tf.nest.flatten(getattr(tf.raw_ops, op)(**arguments, name=name)))


@cache
def _parameters_of(op: str) -> tuple[str, ...]:
    """The inputs, then the attributes that do not follow from them."""
    return tuple(inspect.signature(getattr(tf.raw_ops, op)).parameters)


def _value_of(attribute: Any) -> Any:
    match kind := attribute.WhichOneof("value"):
        case "type":
            return widened(tf.as_dtype(attribute.type))
        case "shape":
            return tf.TensorShape(attribute.shape)
        case "list":
            return [item for _, items in attribute.list.ListFields() for item in items]
    return getattr(attribute, kind)
