"""Turns a split, as of a recurrent layer's gates, into slices: each is then a tensor with a range of its own."""

import numpy as np
import tensorflow as tf

from edgecnn_converters.graph.ir import INT32, Graph, Node, constant


def make_splits_slices(graph: Graph) -> None:
    """Needs nothing. Leaves a StridedSlice for each part of a float split whose sizes are known."""
    users = graph.users()
    for node in graph.nodes():
        if not node.is_float or not (found := _cuts_of(node)):
            continue
        source, axis, ends = found
        for part in [*(user for user in users[node] if user.op == "Output"), node]:
            index = part.attrs.get("index", 0)
            part.become(slice_of(source, axis, ends[index], ends[index + 1], drop_axis=node.op == "Unpack"))


def _cuts_of(node: Node) -> tuple[Node, int, list[int]] | None:
    """What a node splits, along which axis, and where."""
    match node.op, node.inputs:
        case "Split", [Node(value=axis), source]:
            sizes = None
        case "SplitV", [source, Node(value=sizes), Node(value=axis)] if sizes is not None:
            pass
        case "Unpack", [source]:
            axis, sizes = node.setting("axis", 0), None
        case _:
            return None
    if axis is None or not source.shape or not (length := source.shape[int(axis)]):
        return None
    if sizes is None:
        count = node.setting("num_split") or length
        sizes = np.full(count, length // count)
    ends = np.cumsum([0, *np.where(sizes < 0, length - sizes[sizes >= 0].sum(), sizes)])
    return source, int(axis) % len(source.shape), ends.tolist()


def slice_of(source: Node, axis: int, start: int, stop: int, drop_axis: bool = False) -> Node:
    along = np.arange(len(source.shape)) == axis
    bounds = (constant(values, np.int32) for values in (along * start, along * stop, np.ones_like(along)))
    others = (1 << len(along)) - 1 - (1 << axis)
    masks = {"begin_mask": others, "end_mask": others, "shrink_axis_mask": drop_axis << axis}
    attrs = {name: tf.compat.v1.AttrValue(i=mask) for name, mask in masks.items()}
    return source.derive("StridedSlice", source, *bounds, Index=INT32, **attrs)
