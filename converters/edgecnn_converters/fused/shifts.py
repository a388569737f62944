"""Adds the offsets of a picture's three channels a row at a time, where kernels would take three values at a time."""

from dataclasses import replace

import numpy as np

from edgecnn_converters.fused.ops import FusedGraph


def widen_shifts(graph: FusedGraph, in_float_too: bool) -> None:
    for op in graph.ops():
        if op.kind == "shift" and op.shape[2:] == (3,) and np.ptp(np.asarray(op.bias)) and (op.grid or in_float_too):
            height, width, channels = op.shape
            rows, bias = (height, width * channels), np.tile(np.asarray(op.bias), width)
            op.become(replace(op, inputs=[op.inputs[0].reshaped(rows)], shape=rows, bias=bias).reshaped(op.shape))
