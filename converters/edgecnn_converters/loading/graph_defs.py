"""Walks over the nodes of a TensorFlow GraphDef, without running any."""

from collections.abc import Iterable, Mapping
from typing import Any

Nodes = Mapping[str, Any]
"""A graph's nodes by name."""


def node_of(tensor: str) -> str:
    return tensor.lstrip("^").partition(":")[0]


def sources_of(node: Any) -> list[str]:
    """The nodes whose results it takes, without those that it only waits for."""
    return [node_of(tensor) for tensor in node.input if not tensor.startswith("^")]


def all_nodes(graph: Any) -> list[Any]:
    """With those of its functions."""
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]


def reachable(starts: Iterable[str], neighbours: Mapping[str, list[str]]) -> set[str]:
    found, pending = set(), list(starts)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += neighbours.get(name, [])
    return found


def ancestors(starts: Iterable[str], nodes: Nodes) -> set[str]:
    """These nodes, and all that they are computed from."""
    return reachable(starts, {name: sources_of(node) for name, node in nodes.items()})
