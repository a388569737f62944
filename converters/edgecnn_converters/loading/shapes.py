"""Follows the shapes that a graph works out at run time, so that all lengths but the batch size become constants."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn_converters.loading.raw_ops import call_op

# These keep a 0, which stands for an unknown length. For each, how many of its inputs may be lengths, and not indices.
_ARITHMETIC = {"StridedSlice": 1, "GatherV2": 1, "Prod": 1, "Pack": None, "ConcatV2": None}


@dataclass(frozen=True)
class Lengths:
    values: NDArray[Any]
    """With 0 for a length that is not known."""
    measured: frozenset[Any] = frozenset()
    """References to the tensors that the unknown lengths are of."""


def lengths_of(tensor: Any, dtype: Any) -> Lengths | None:
    if not tensor.shape.rank:
        return None
    return Lengths(np.array([length or 0 for length in tensor.shape], dtype.as_numpy_dtype), frozenset([tensor.ref()]))


def is_shape_arithmetic(node: Any, output: Any) -> bool:
    return node.op in _ARITHMETIC and bool(output.dtype.is_integer)


def lengths_after(node: Any, inputs: list[Lengths | None]) -> Lengths | None:
    known = [lengths for lengths in inputs if lengths]
    if len(known) < len(inputs) or any(index.measured for index in known[_ARITHMETIC[node.op] or len(known) :]):
        return None
    with tf.init_scope():
        (values,) = call_op(node, [tf.constant(lengths.values) for lengths in known], node.name)
    return Lengths(np.asarray(values), frozenset().union(*(lengths.measured for lengths in known)))


def constant_target(tensor: Any, target: Lengths, fixed_batch: int | None) -> list[int] | None:
    """What to reshape a tensor to, with -1 for the batch. None where the graph's own target must stay."""
    shape, lengths = tensor.shape, target.values.tolist()
    if not shape.rank or not shape[1:].is_fully_defined():
        return None
    was_fixed = fixed_batch is not None and shape[0] != fixed_batch and lengths[:1] == [fixed_batch]
    if was_fixed:
        lengths[0] = 0
    if lengths.count(0) != 1:
        return None
    if -1 in lengths:
        # The first length of another tensor may be any share of this one's.
        if lengths[0] or not (was_fixed or target.measured == {tensor.ref()}):
            return None
        lengths[lengths.index(-1)] = shape[1:].num_elements() // -int(np.prod(lengths[1:]))
    return [length or -1 for length in lengths]
