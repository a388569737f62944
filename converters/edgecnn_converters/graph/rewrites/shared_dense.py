"""Applies a recurrent layer's input weights to all its steps at once, so that a file holds and rounds them once."""

from collections import defaultdict

import numpy as np
import tensorflow as tf

from edgecnn_converters.graph.ir import INT32, Graph, Node, constant
from edgecnn_converters.graph.rewrites.reshapes import reshaped
from edgecnn_converters.graph.rewrites.splits import slice_of


def merge_shared_dense_layers(graph: Graph) -> None:
    """Needs the steps as MatMuls still. Leaves one 1x1 convolution for independent steps that share a kernel."""
    sharing: dict[Node, list[Node]] = defaultdict(list)
    for node in graph.nodes():
        if node.op == "MatMul" and node.kernel is not None and node.inputs[0].shape[:1] == (None,):
            sharing[node.inputs[1]].append(node)
    for steps in sharing.values():
        if len(steps) > 1 and _are_independent(steps, graph):
            _merge(steps)


def _are_independent(steps: list[Node], graph: Graph) -> bool:
    """Those that multiply the state are not: each waits for the one before it."""
    later = set(steps)
    for node in graph.nodes():
        if not later.isdisjoint(node.inputs):
            later.add(node)
    return later.isdisjoint(step.inputs[0] for step in steps)


def _merge(steps: list[Node]) -> None:
    first, count = steps[0], len(steps)
    kernel = np.asarray(first.kernel)
    inputs, outputs = kernel.shape
    sources = [*(step.inputs[0] for step in steps), constant(1, np.int32)]
    attrs = {"N": tf.compat.v1.AttrValue(i=count), "Tidx": INT32}
    joined = first.derive("ConcatV2", *sources, shape=(None, count * inputs), **attrs)
    column, weights = reshaped(joined, (None, count, 1, inputs)), constant(kernel[None, None])
    merged = first.derive("Conv2D", column, weights, shape=(None, count, 1, outputs), strides=[1] * 4, padding="VALID")
    results = reshaped(merged, (None, count * outputs))
    for number, step in enumerate(steps):
        step.become(slice_of(results, 1, number * outputs, (number + 1) * outputs))
