"""Turns an average pool over the whole picture into a mean.

In TFLite's int8, a pool must keep its input's scale, whose steps are far too coarse for averages. A mean has its own.
"""

import numpy as np

from edgecnn_converters.graph.ir import Graph, constant
from edgecnn_converters.graph.rewrites.reshapes import reshaped


def make_global_pools_means(graph: Graph) -> None:
    """Needs channels-last pools. Leaves a Mean and a Reshape for each pool over the whole picture."""
    for node in graph.nodes():
        if node.op == "AvgPool" and node.channels_last and node.shape[1:3] == (1, 1):
            (source,) = node.inputs
            if tuple(node.setting("ksize")[1:3]) == source.shape[1:3]:
                mean = node.derive("Mean", source, constant([1, 2], np.int32), shape=(None, node.shape[3]))
                node.become(reshaped(mean, node.shape))
