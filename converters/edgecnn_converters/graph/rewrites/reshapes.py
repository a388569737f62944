"""Replaces the ops that work out a shape at run time, as Keras's Flatten does, with a constant."""

import numpy as np

from edgecnn_converters.graph.ir import Graph, Node, NodeShape, constant


def make_reshapes_static(graph: Graph) -> None:
    """Needs nothing. Leaves each reshape, squeeze and expansion of known shape as one Reshape to a constant shape."""
    for node in graph.nodes():
        if node.op in ("Reshape", "Squeeze", "ExpandDims") and node.is_float and node.shape.count(None) == 1:
            node.become(reshaped(node.inputs[0], node.shape))


def reshaped(source: Node, shape: NodeShape) -> Node:
    while source.op == "Reshape":
        source = source.inputs[0]
    return source.derive("Reshape", source, constant([-1 if n is None else n for n in shape], np.int32), shape=shape)
