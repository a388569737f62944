"""Drops the rounding that quantization-aware training puts on the input, where whole pixels pass it unchanged.

The input's scaling can then fold into the first layer, and the pixels are its integers.
"""

import numpy as np
import tensorflow as tf

from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.graph.rewrites.affine import affine, coefficients


def drop_input_rounding(graph: Graph) -> None:
    """Needs affines. Leaves an idle affine where the rounding was."""
    for node in graph.nodes():
        if node.op != "FakeQuantWithMinMaxVars":
            continue
        source, low, high = node.inputs
        scaling = source
        while scaling.op == "Reshape":
            scaling = scaling.inputs[0]
        pixels = scaling.inputs[0] if scaling.op == "Affine" else scaling
        if pixels is not graph.image or low.value is None or high.value is None:
            continue
        scale, offset = (1.0, 0.0) if scaling is pixels else coefficients(scaling)
        values = np.asarray(np.arange(256)[:, None] * scale + offset, np.float32)
        settings = node.setting("num_bits", 8), node.setting("narrow_range", False)
        rounded = tf.quantization.fake_quant_with_min_max_vars(values, low.value, high.value, *settings)
        if np.allclose(rounded, values, rtol=0, atol=1e-6 * np.ptp(values)):
            node.become(affine(source, 1.0, 0.0))
