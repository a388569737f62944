"""Changes to the traced graph that keep its results, and make it quicker or easier to quantize in every format."""

from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.graph.rewrites.affine import drop_idle_affines, find_affines
from edgecnn_converters.graph.rewrites.channel_flip import fold_channel_flips
from edgecnn_converters.graph.rewrites.channels_last import make_channels_last
from edgecnn_converters.graph.rewrites.dense_layers import make_dense_layers_plain
from edgecnn_converters.graph.rewrites.dilations import find_dilations
from edgecnn_converters.graph.rewrites.fold_backward import fold_into_layer_before
from edgecnn_converters.graph.rewrites.fold_forward import fold_into_layer_after
from edgecnn_converters.graph.rewrites.gelu import find_gelus
from edgecnn_converters.graph.rewrites.global_pools import make_global_pools_means
from edgecnn_converters.graph.rewrites.hard_swish import find_hard_swishes
from edgecnn_converters.graph.rewrites.idle_clip import drop_clip_after_sigmoid
from edgecnn_converters.graph.rewrites.input_rounding import drop_input_rounding
from edgecnn_converters.graph.rewrites.reshapes import make_reshapes_static
from edgecnn_converters.graph.rewrites.resizing import make_resizes_products
from edgecnn_converters.graph.rewrites.shared_dense import merge_shared_dense_layers
from edgecnn_converters.graph.rewrites.splits import make_splits_slices

REWRITES = (
    make_reshapes_static,
    drop_clip_after_sigmoid,
    make_splits_slices,
    merge_shared_dense_layers,
    make_channels_last,
    make_resizes_products,
    make_global_pools_means,
    make_dense_layers_plain,
    find_dilations,
    find_gelus,
    find_affines,
    drop_input_rounding,
    find_hard_swishes,
    fold_channel_flips,
    drop_idle_affines,
    fold_into_layer_before,
    fold_into_layer_after,
    drop_idle_affines,
)


def simplify(graph: Graph) -> Graph:
    for rewrite in REWRITES:
        rewrite(graph)
    return graph
