"""A model as its owner saved it, whatever the file's kind."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from edgecnn_runtime.card import Preprocessing, Shape


@dataclass(frozen=True)
class LoadedModel:
    name: str
    """For messages: the path, or a live model's name."""
    fingerprint: str
    """Sixteen hex digits that change when the model does."""
    input_shape: tuple[int | None, ...]
    """The one input's shape, without the batch."""
    input_dtype: str
    call: Callable[[Any], Any]
    """One tensor in, one out, in inference mode and for any batch size. It can be traced by `tf.function`."""
    predict: Callable[[NDArray[Any]], NDArray[Any]]
    """The answers to one batch as Keras or TensorFlow itself gives them. Exports are held to these."""
    loss: str = ""
    """As `loss_text` gives it."""
    activation: str = ""
    """The last layer's, where that is known."""
    own_size: tuple[Shape, Preprocessing] | None = None
    """Where a model takes any size: what its `Resizing` layer makes of a picture, and how."""
    labels: tuple[str, ...] = ()
    """Those that were saved with it."""
