"""Drops the clip to 0..1 at the end of a model whose scores come from a sigmoid anyway."""

from edgecnn_converters.graph.ir import Graph


def drop_clip_after_sigmoid(graph: Graph) -> None:
    """Needs static reshapes. Leaves no clip to 0..1 behind a sigmoid."""
    for node in graph.nodes():
        if node.op == "Minimum" and (lower := node.inputs[0]).op == "Maximum":
            scores = source = lower.inputs[0]
            while source.op == "Reshape":
                source = source.inputs[0]
            limits = [limit.value.tolist() for limit in (lower.inputs[1], node.inputs[1]) if limit.value is not None]
            if source.op == "Sigmoid" and limits == [0, 1]:
                node.become(scores)
                node.name = scores.name
