"""Puts weights on the int8 grid, so that a converter's own rounding then changes nothing."""

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn_converters.batches import batches
from edgecnn_converters.graph.ir import Graph, Node, constant

Matrix = NDArray[np.float32]

# Beyond this many inputs to a unit, the matrix algebra takes longer than the rest of an export.
_MOST_INPUTS = 5_000
_ROWS_PER_BATCH = 4_096
_BLOCK = 128


def steps_of(layer: Node, limit: int, dense_per_tensor: bool) -> Matrix:
    """The size of one step for each weight of a layer, as the converters choose it."""
    kernel = np.abs(np.asarray(layer.kernel))
    axes = {"Conv2D": (0, 1, 2), "DepthwiseConv2dNative": (0, 1), "MatMul": (0, 1) if dense_per_tensor else (0,)}
    return np.broadcast_to(kernel.max(axis=axes[layer.op], keepdims=True) / limit + 1e-30, kernel.shape)


def round_with_gptq(graph: Graph, images: NDArray[np.uint8], limit: int, dense_per_tensor: bool) -> Graph:
    """A copy in which each weight's rounding error is made up for by the weights that are rounded after it.

    Neighbouring pixels and channels move together, so an error on one can be taken back on another. This is the method
    of GPTQ (Frantar et al. 2022), with the inputs' second moments measured on `images`.
    """
    graph = graph.copy()
    layers = [
        node
        for node in graph.nodes()
        if node.kernel is not None and node.op != "DepthwiseConv2dNative" and node.kernel[..., 0].size <= _MOST_INPUTS
        if node.setting("padding") != "EXPLICIT" and node.kernel.shape[-2] == node.inputs[0].shape[-1]
    ]
    if not layers:
        return graph
    observe = graph.function(outputs=[layer.inputs[0] for layer in layers])
    moments = dict.fromkeys(layers, np.zeros((), np.float32))
    for batch in batches(images):
        for layer, values in zip(layers, observe(batch.astype(np.float32)), strict=True):
            rows = _inputs_of_a_unit(layer, values)
            moments[layer] = moments[layer] + rows.T @ rows
    for layer in layers:
        kernel, steps = np.asarray(layer.kernel), steps_of(layer, limit, dense_per_tensor)
        rounded = _round((kernel / steps).reshape(-1, kernel.shape[-1]), moments[layer], limit)
        layer.inputs[1] = constant(rounded.reshape(kernel.shape) * steps)
    return graph


def _inputs_of_a_unit(layer: Node, values: tf.Tensor) -> Matrix:
    if layer.op == "Conv2D":
        height, width = np.asarray(layer.kernel).shape[:2]
        dilations = layer.setting("dilations", [1, 1, 1, 1])
        values = tf.image.extract_patches(
            values, [1, height, width, 1], layer.setting("strides"), dilations, layer.setting("padding")
        )
    rows: Matrix = values.numpy().reshape(-1, values.shape[-1])
    return rows[np.random.default_rng(0).permutation(len(rows))[:_ROWS_PER_BATCH]]


def _round(weights: Matrix, moments: Matrix, limit: int) -> Matrix:
    """`weights` is inputs x units, in steps."""
    # Damped, so that a few hundred images are not taken for the whole truth about the inputs.
    damped = moments.astype(np.float64) + (0.02 * moments.diagonal().mean() + 1e-12) * np.eye(len(moments))
    factor = np.linalg.cholesky(damped[::-1, ::-1])[::-1, ::-1]
    # Row i: how much of each earlier weight's error weight i should take back.
    feedback = (factor / factor.diagonal()).T.astype(np.float32)
    # The largest weights set the grid, and must stay where they are.
    pinned = np.abs(weights) > limit - 1e-3
    rounded, errors = np.empty_like(weights), np.zeros_like(weights)
    for start in range(0, len(weights), _BLOCK):
        block = weights[start : start + _BLOCK] + feedback[start : start + _BLOCK, :start] @ errors[:start]
        for row, wanted in enumerate(block, start):
            wanted += feedback[row, start:row] @ errors[start:row]
            rounded[row] = np.rint(np.where(pinned[row], weights[row], wanted)).clip(-limit, limit)
            errors[row] = weights[row] - rounded[row]
    return rounded
