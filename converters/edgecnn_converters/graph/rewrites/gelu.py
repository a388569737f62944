"""Keeps an exact GELU whole, since neither format has Erfc, and TFLite has Erf only inside its GELU op."""

import math

from edgecnn_converters.graph.ir import Graph, Node

_ROOT_HALF = math.sqrt(0.5)


def find_gelus(graph: Graph) -> None:
    """Needs products as they were traced. Leaves a `Gelu` for any spelling of x * (1 + erf(x / sqrt(2))) / 2."""
    gates: dict[Node, Node] = {}
    for node in graph.nodes():
        if source := _gated_by(node):
            gates[node] = source
        elif gates and node.op in ("Mul", "RealDiv"):
            for gate in _nearby(node, gates):
                scale, factors = _as_product(node, ends=(gate, gates[gate]))
                if len(factors) == 2 and set(factors) == {gate, gates[gate]} and math.isclose(scale, 0.5, rel_tol=1e-6):
                    node.become(node.derive("Gelu", gates[gate]))


def _gated_by(node: Node) -> Node | None:
    """The x of erfc(-x / sqrt(2)), or of 1 + erf(x / sqrt(2))."""
    if node.op == "Erfc":
        return _scaled_from(node.inputs[0], -_ROOT_HALF)
    if node.op in ("Add", "AddV2"):
        for erf, one in (node.inputs, reversed(node.inputs)):
            if erf.op == "Erf" and _scalar(one) == 1:
                return _scaled_from(erf.inputs[0], _ROOT_HALF)
    return None


def _scaled_from(node: Node, wanted: float) -> Node | None:
    scale = 1.0
    while len((step := _one_step(node))[1]) == 1:
        scale, (node,) = scale * step[0], step[1]
        if math.isclose(scale, wanted, rel_tol=1e-4):
            return node
    return None


def _nearby(node: Node, gates: dict[Node, Node]) -> list[Node]:
    return [near for source in node.inputs for near in (source, *source.inputs) if near in gates]


def _as_product(node: Node, ends: tuple[Node, ...]) -> tuple[float, list[Node]]:
    scale, factors = (1.0, []) if node in ends else _one_step(node)
    if not factors:
        return 1.0, [node]
    inner = [_as_product(factor, ends) for factor in factors]
    return scale * math.prod(own for own, _ in inner), [factor for _, own in inner for factor in own]


def _one_step(node: Node) -> tuple[float, list[Node]]:
    """A node as a number times some of its inputs. There are none if it is no product."""
    if node.op == "Neg":
        return -1.0, node.inputs
    if node.op == "RealDiv" and (divisor := _scalar(node.inputs[1])):
        return 1 / divisor, node.inputs[:1]
    if node.op == "Mul":
        numbers = filter(None, map(_scalar, node.inputs))
        return math.prod(numbers), [source for source in node.inputs if not _scalar(source)]
    return 1.0, []


def _scalar(node: Node) -> float | None:
    return None if node.value is None or node.value.size != 1 else float(node.value.item())
