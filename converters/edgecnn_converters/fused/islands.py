"""The parts of a graph that a format's general converter has to make. All of one traced graph go in one call."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from edgecnn_converters.fused.ops import FusedGraph
from edgecnn_converters.graph.ir import Graph, Node

Model = TypeVar("Model")


class Converted(NamedTuple, Generic[Model]):
    model: Model
    """Its inputs are called input_0, input_1 and so on."""
    inputs: dict[Node, str]
    outputs: list[Node]


def convert_islands(
    graph: FusedGraph, batch: int | None, convert: Callable[[Any], Model], known: dict[Graph, Converted[Model]]
) -> None:
    """Adds to `known`, which serves every precision, since islands stay float."""
    islands = [op.island for op in graph.ops() if op.island]
    for traced in dict.fromkeys(island.graph for island in islands if island.graph not in known):
        own = [island for island in islands if island.graph is traced]
        inputs = list(dict.fromkeys(node for island in own for node in island.inputs))
        outputs = [island.output for island in own]
        names = {node: f"input_{number}" for number, node in enumerate(inputs)}
        known[traced] = Converted(convert(traced.function(batch, outputs, inputs)), names, outputs)
