"""What rounding to int8 alone does to a model's outputs, worked out without any converter."""

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn_converters.batches import batches, in_batches
from edgecnn_converters.graph.ir import Graph, Node, constant
from edgecnn_converters.quantization.calibration import Ranges
from edgecnn_converters.quantization.gptq import steps_of

_CALIBRATION_IMAGES = 256
_FUSED_INTO_THE_OP_BEFORE = ("BiasAdd", "Relu", "Relu6")
_ADDS_NO_ROUNDING = ("Placeholder", "MaxPool", "Pad", "Reshape", "Transpose", "Softmax", "Const")


def simulate_int8(graph: Graph, images: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The graph's probabilities as it is, and with its weights and activations rounded."""
    rounded = graph.copy()
    results = stored_results(rounded)
    observe = rounded.function(outputs=[*results, rounded.output])
    exact: list[NDArray[np.float32]] = []

    def observed(batch: NDArray[np.uint8]) -> dict[str, NDArray[np.float32]]:
        *values, output = observe(batch.astype(np.float32))
        exact.append(output.numpy())
        return {str(number): value.numpy() for number, value in enumerate(values)}

    ranges = Ranges(map(observed, batches(images[:_CALIBRATION_IMAGES])))
    exact += [observe(batch.astype(np.float32))[-1].numpy() for batch in batches(images[_CALIBRATION_IMAGES:])]

    for node in rounded.nodes():
        if node.kernel is not None:
            node.inputs[1] = constant(_round_weights(node))
    for number, node in enumerate(results):
        low, high = (tf.compat.v1.AttrValue(f=limit) for limit in ranges.of(str(number), "minmax"))
        unrounded = Node(node.op, node.inputs, node.attrs, node.shape, node.name)
        node.become(Node("FakeQuantWithMinMaxArgs", [unrounded], {"min": low, "max": high}))
    run = rounded.function()
    return np.concatenate(exact), in_batches(lambda batch: run(batch.astype(np.float32)), images)


def stored_results(graph: Graph) -> list[Node]:
    """The tensors that a converted file computes and keeps, in order: roughly, each layer's output."""
    users = graph.users()
    return [
        node
        for node in graph.nodes()[:-1]
        if node.is_float
        and node.op not in _ADDS_NO_ROUNDING
        and any(user.op not in (*_FUSED_INTO_THE_OP_BEFORE, "Output") for user in users[node])
        and not _is_score(node)
    ]


def _is_score(node: Node) -> bool:
    """A sigmoid over the classes, and what is made of it, stays float like a softmax."""
    return len(node.shape) == 2 and (
        node.op == "Sigmoid" or (node.kernel is None and node.op != "BiasAdd" and any(map(_is_score, node.inputs)))
    )


def _round_weights(layer: Node) -> NDArray[np.float32]:
    """The coarser of what the formats do: 7 bits for each filter as in ONNX, 8 for a whole dense layer as in TFLite."""
    kernel = np.asarray(layer.kernel)
    steps = steps_of(layer, 127 if layer.op == "MatMul" else 63, dense_per_tensor=True)
    return np.asarray(np.rint(kernel / steps) * steps)
