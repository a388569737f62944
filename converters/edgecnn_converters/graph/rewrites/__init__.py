"""Changes to the traced graph that keep its results, and make it quicker or easier to quantize in every format."""

from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.graph.rewrites.affine import find_affines, lower_affines
from edgecnn_converters.graph.rewrites.channels_last import make_channels_last
from edgecnn_converters.graph.rewrites.fold_backward import fold_into_layer_before
from edgecnn_converters.graph.rewrites.fold_forward import fold_into_layer_after
from edgecnn_converters.graph.rewrites.global_pools import make_global_pools_means
from edgecnn_converters.graph.rewrites.reshapes import make_reshapes_static

REWRITES = (
    make_reshapes_static,
    make_channels_last,
    make_global_pools_means,
    find_affines,
    fold_into_layer_before,
    fold_into_layer_after,
    lower_affines,
)


def simplify(graph: Graph) -> Graph:
    for rewrite in REWRITES:
        rewrite(graph)
    return graph
