"""Bare operations in a functional model, such as the `x / 127.5 - 1` of an application's `preprocess_input`."""

import re
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import keras
import tensorflow as tf

from edgecnn_converters.loading.screening import Config

# The file names the function, so only pure arithmetic is looked up: tf.io.write_file would be saved the same way.
_ARITHMETIC = re.compile(
    r"(compat\.v[12]\.)?((math|nn|linalg|image)\.(?!decode|encode)[a-z]\w*|__operators__\.(add|getitem|eq|ne)|"
    r"broadcast_to|cast|clip_by_value|concat|convert_to_tensor|einsum|expand_dims|fill|gather|identity|norm|"
    r"ones_like|pad|realdiv|repeat|reshape|reverse|roll|shape|slice|split|squeeze|stack|stop_gradient|strided_slice|"
    r"tensordot|tile|transpose|unstack|where|zeros_like)"
)
# The graph nodes of TensorFlow 2.0 to 2.3 that mean the same as a function of their inputs alone.
_NODES = {
    "Add": "math.add",
    "AddV2": "math.add",
    "Sub": "math.subtract",
    "Mul": "math.multiply",
    "RealDiv": "math.divide",
    "Relu": "nn.relu",
    "Relu6": "nn.relu6",
    "Sigmoid": "math.sigmoid",
    "Softmax": "nn.softmax",
}


@keras.saving.register_keras_serializable("edgecnn")
class TensorFlowOp(keras.layers.Layer):  # type: ignore[misc]
    """Calls the TensorFlow function of this name. With `constants`, each input is an argument, and these go between."""

    def __init__(self, function: str, constants: dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not _ARITHMETIC.fullmatch(function):
            raise ValueError(f"tf.{function} is not among the operations that a model file may name")
        self.function, self.constants = function, constants
        # As Keras's own Lambda does: shapes and axes must reach the function as they are, not as tensors.
        self._convert_input_args = False
        self._allow_non_tensor_positional_args = True

    def call(self, first: Any, **keywords: Any) -> Any:
        arguments = list(first) if self.constants is not None and isinstance(first, list) else [first]
        for position, value in sorted((self.constants or {}).items()):
            arguments.insert(int(position), tf.constant(value, tf.float32))
        keywords.pop("name", None)
        return attrgetter(self.function)(tf)(*arguments, **keywords)

    def get_config(self) -> Config:
        return {**super().get_config(), "function": self.function, "constants": self.constants}


def _from_function(settings: Config) -> Any:
    return TensorFlowOp(settings["function"], name=settings["name"])


def _from_node(settings: Config) -> Any:
    op = settings["node_def"]["op"]
    return TensorFlowOp(_NODES.get(op, f"raw_ops.{op}"), settings["constants"], name=settings["name"])


OP_LAYERS: dict[str, Callable[[Config], Any]] = {
    "TFOpLambda": _from_function,
    "SlicingOpLambda": _from_function,
    "TensorFlowOpLayer": _from_node,
}


def keras_op(kind: str) -> Any:
    """The class behind one of `keras.ops`, or None."""
    classes = [keras.Operation]
    for known in classes:
        classes += [op for op in known.__subclasses__() if op.__module__.startswith("keras.src.ops.")]
    return next((op for op in classes if op.__name__ == kind), None)
