"""Folds BatchNorm and the like into the convolution or dense layer before it."""

import numpy as np

from edgecnn_converters.graph import Graph, Node, constant
from edgecnn_converters.rewrites.affine import affine, coefficients


def fold_into_layer_before(graph: Graph) -> None:
    users = graph.users()
    for node in graph.nodes():
        while node.inputs and len(users[node.inputs[0]]) == 1:
            source = node.inputs[0]
            if source.op == "MaxPool" and _commutes_with_max(node):
                # The two trade places, which brings this op next to its layer, where it costs nothing.
                op, attrs, source.shape = node.op, node.attrs, source.inputs[0].shape
                node.op, node.attrs, source.op, source.attrs = source.op, source.attrs, op, attrs
                node = source
            elif node.op == source.op == "Affine":
                (scale, offset), (inner_scale, inner_offset) = coefficients(node), coefficients(source)
                node.become(affine(source.inputs[0], inner_scale * scale, inner_offset * scale + offset))
            else:
                if node.op == "Affine" and source.kernel is not None:
                    scale, offset = coefficients(node)
                    outputs = source.kernel.shape[2:] if source.op == "DepthwiseConv2dNative" else (-1,)
                    source.inputs[1] = constant(source.kernel * scale.reshape(outputs))
                    node.become(affine(source, 1.0, offset))
                break


def _commutes_with_max(node: Node) -> bool:
    return node.op in ("Relu", "Relu6") or (node.op == "Affine" and bool(np.all(coefficients(node)[0] > 0)))
