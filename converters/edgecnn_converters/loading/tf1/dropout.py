"""Turns dropout off in a graph, whether it is fed a keep_prob, fed a rate, or was left on for good."""

from typing import Any

import tensorflow as tf

from edgecnn_converters.loading.graph_defs import Nodes, ancestors, sources_of

_SUMS = ("Add", "AddV2")


def remove_dropout(graph: Any) -> set[str]:
    """Replace each random mask with its mean, which cancels the scaling beside it at any rate.

    Returns the placeholders that give the rates.
    """
    nodes = {node.name: node for node in graph.node}
    rates = []
    for node in list(graph.node):
        if node.op not in ("Floor", "Cast", "SelectV2") or len((test := nodes[sources_of(node)[0]]).input) < 2:
            continue
        if node.op == "Floor" and test.op in _SUMS and _is_random(sources_of(test)[1], nodes):
            rates.append(sources_of(test)[0])
            _replace(node, "Identity", [test.input[0]], test.attr["T"])
        elif node.op != "Floor" and test.op == "GreaterEqual" and _is_random(sources_of(test)[0], nodes):
            rates.append(sources_of(test)[1])
            dtype = test.attr["T"]
            value = tf.compat.v1.AttrValue(tensor=tf.make_tensor_proto(1, dtype.type))
            one = graph.node.add(name=f"{node.name}/one", op="Const", attr={"dtype": dtype, "value": value})
            kept = graph.node.add(
                name=f"{node.name}/kept", op="Sub", input=[one.name, test.input[1]], attr={"T": dtype}
            )
            if node.op == "Cast":
                _replace(node, "Identity", [kept.name], dtype)
            else:
                _replace(node, "Mul", [node.input[1], kept.name], dtype)
    return {name for name in ancestors(rates, nodes) if nodes[name].op == "Placeholder"}


def _is_random(name: str, nodes: Nodes) -> bool:
    """Early versions spell a uniform number as random * (1 - 0) + 0."""
    while nodes[name].op in (*_SUMS, "Mul"):
        name = sources_of(nodes[name])[0]
    return bool(nodes[name].op == "RandomUniform")


def _replace(node: Any, op: str, inputs: list[str], dtype: Any) -> None:
    node.op, node.input[:] = op, inputs
    node.ClearField("attr")
    node.attr["T"].CopyFrom(dtype)
