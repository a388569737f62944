"""Folds BatchNorm and the like into the convolution or dense layer before it."""

import numpy as np

from edgecnn_converters.graph.ir import Graph, Node, constant
from edgecnn_converters.graph.rewrites.affine import Vector, affine, coefficients


def fold_into_layer_before(graph: Graph) -> None:
    """Needs affines and plain dense layers. Leaves only a bias after a layer whose output has no other user."""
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
            elif node.op == "Affine" and source.op == "Relu" and (layer := _layer_behind(source, users)):
                # BatchNorm after a ReLU evens out channels of very different size. Done before it, in the layer, it
                # spares the small channels from being rounded to a step or two of the range that all share in int8.
                scale, offset = coefficients(node)
                node.become(affine(source, np.sign(scale), offset))
                _scale_outputs(layer, np.abs(scale))
                if (bias := source.inputs[0]) is not layer:
                    bias.become(affine(layer, 1.0, coefficients(bias)[1] * np.abs(scale)))
                break
            else:
                if node.op == "Affine" and source.kernel is not None:
                    scale, offset = coefficients(node)
                    _scale_outputs(source, scale)
                    node.become(affine(source, 1.0, offset))
                break


def _commutes_with_max(node: Node) -> bool:
    return node.op in ("Relu", "Relu6") or (node.op == "Affine" and bool(np.all(coefficients(node)[0] > 0)))


def _layer_behind(relu: Node, users: dict[Node, list[Node]]) -> Node | None:
    """The layer whose output, with its bias, goes to this ReLU alone."""
    source = relu.inputs[0]
    if source.op == "Affine" and len(users[source]) == 1:
        source = source.inputs[0]
    return source if source.kernel is not None and len(users[source]) == 1 else None


def _scale_outputs(layer: Node, scale: Vector) -> None:
    kernel = np.asarray(layer.kernel)
    outputs = kernel.shape[2:] if layer.op == "DepthwiseConv2dNative" else (-1,)
    layer.inputs[1] = constant(kernel * scale.reshape(outputs))
