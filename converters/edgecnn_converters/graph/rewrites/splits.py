"""Turns a split, as of a recurrent layer's gates, into slices: each is then a tensor with a range of its own."""

import numpy as np
import tensorflow as tf

from edgecnn_converters.graph.ir import INT32, Graph, Node, constant


def make_splits_slices(graph: Graph) -> None:
    users = graph.users()
    for node in graph.nodes():
        if node.op not in ("Split", "SplitV") or not node.is_float:
            continue
        source, axis = (node.inputs[1], node.inputs[0]) if node.op == "Split" else (node.inputs[0], node.inputs[2])
        count, sizes = node.setting("num_split"), node.inputs[1].value
        if axis.value is None or not source.shape or not (length := source.shape[int(axis.value)]):
            continue
        if node.op == "Split":
            sizes = np.full(count, length // count)
        if sizes is None:
            continue
        ends = np.cumsum([0, *np.where(sizes < 0, length - sizes[sizes >= 0].sum(), sizes)])
        for part in [*(user for user in users[node] if user.op == "Output"), node]:
            index = part.attrs.get("index", 0)
            part.become(_slice(source, int(axis.value) % len(source.shape), ends[index], ends[index + 1]))


def _slice(source: Node, axis: int, start: int, stop: int) -> Node:
    along = np.arange(len(source.shape)) == axis
    bounds = (constant(values, np.int32) for values in (along * start, along * stop, np.ones_like(along)))
    others = tf.compat.v1.AttrValue(i=(1 << len(along)) - 1 - (1 << axis))
    return source.derive("StridedSlice", source, *bounds, Index=INT32, begin_mask=others, end_mask=others)
