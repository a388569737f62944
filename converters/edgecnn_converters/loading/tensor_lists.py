"""The lists in which a TensorFlow loop keeps its steps' inputs and results, as tuples of tensors."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

Items = tuple[Any, ...]

MOST_STEPS = 1_024
TOO_LONG = f"it has a recurrent layer or a loop of more than {MOST_STEPS:,} steps. Pool the picture down before that."


def _from_tensor(tensor: Any, _shape: Any) -> Items | None:
    if (tensor.shape[0] or 0) > MOST_STEPS:
        raise ValueError(TOO_LONG)
    return tuple(tensor[step] for step in range(tensor.shape[0])) if tensor.shape[0] else None


def _reserve(_shape: Any, count: Any) -> Items | None:
    return None if tf.is_symbolic_tensor(count) else (None,) * int(count.numpy())


def _get(items: Items, index: Any, _shape: Any) -> Any:
    return None if tf.is_symbolic_tensor(index) else items[index.numpy()]


def _set(items: Items, index: Any, item: Any) -> Items | None:
    return None if tf.is_symbolic_tensor(index) else (*items[: index.numpy()], item, *items[index.numpy() + 1 :])


# Each gives None where the length or the index is not known.
LIST_OPS: dict[str, Callable[..., Any]] = {
    "TensorListFromTensor": _from_tensor,
    "TensorListReserve": _reserve,
    "TensorListGetItem": _get,
    "TensorListSetItem": _set,
    "TensorListStack": lambda items, _shape: tf.stack(items),
}
