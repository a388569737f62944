"""Finds x * relu6(x + 3) / 6, which both formats have one op for."""

import numpy as np

from edgecnn_converters.graph.ir import Graph, Node
from edgecnn_converters.graph.rewrites.affine import affine, coefficients


def find_hard_swishes(graph: Graph) -> None:
    """Needs affines, before they are folded. Leaves a `HardSwish` and an affine, which may be idle."""
    for node in graph.nodes():
        if node.op != "Mul":
            continue
        for value, gate in (node.inputs, node.inputs[::-1]):
            factor = np.ones(1)
            if gate.op == "Affine" and not coefficients(gate)[1].any():
                factor, gate = coefficients(gate)[0], gate.inputs[0]
            if gate.op == "Relu6" and _adds_three(gate.inputs[0], value):
                node.become(affine(node.derive("HardSwish", value), 6 * factor, 0.0))
                break


def _adds_three(node: Node, source: Node) -> bool:
    if node.op != "Affine" or node.inputs[0] is not source:
        return False
    scale, offset = coefficients(node)
    return bool(np.all(scale == 1) and np.all(offset == 3))
