"""What the backends share: batching, the checks on a file, and surviving fork."""

import ctypes
import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sized
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from edgecnn_runtime.errors import EdgecnnError, ModelFileError, first_line

Provider = Literal["cpu", "cuda", "auto"]


@dataclass(frozen=True)
class TensorSpec:
    shape: tuple[int | None, ...]
    """None stands for a size that the file leaves free."""
    dtype: np.dtype[Any]
    scale: float = 0.0
    """0.0 unless the tensor is quantized."""
    zero_point: int = 0


class Backend(ABC):
    """A loaded file, safe across threads and fork. A subclass fills in `_load` and `_run`."""

    input: TensorSpec
    output: TensorSpec
    provider: Provider
    """Where it runs: "cpu" or "cuda"."""

    def __init__(self, content: bytes, provider: Provider, threads: int) -> None:
        self._content, self.provider, self._threads = content, provider, threads
        try:
            self._load()
        except EdgecnnError:
            raise
        except Exception as error:  # The libraries' errors share no base class.
            raise ModelFileError(
                f"The model file cannot be loaded ({first_line(error)}). Give a whole .onnx or .tflite file."
            ) from error
        self._fixed_batch = self.input.shape[0] if self.input.shape else None
        self._forked = False
        if threads > 1:
            _with_thread_pools.add(self)

    def run(self, batch: NDArray[Any]) -> NDArray[Any]:
        """The file's output for a batch of any size, in the dtype and layout of `input`."""
        if self._forked:
            self._load()
            self._forked = False
        count, size = len(batch), self._fixed_batch
        if count == 0:
            return np.empty((0, *(length or 0 for length in self.output.shape[1:])), self.output.dtype)
        if size is None or count == size:
            return self._run(batch)
        if count % size:
            batch = np.resize(batch, (count + -count % size, *batch.shape[1:]))
        return np.concatenate([self._run(batch[start : start + size]) for start in range(0, count, size)])[:count]

    @abstractmethod
    def _load(self) -> None:
        """Load the file, and set `input`, `output` and the `provider` that was chosen."""

    @abstractmethod
    def _run(self, batch: NDArray[Any]) -> NDArray[Any]:
        """Run a batch of a size that the file takes."""


def require_one_each(inputs: Sized, outputs: Sized) -> None:
    if len(inputs) != 1 or len(outputs) != 1:
        raise ModelFileError(
            f"The model has {len(inputs)} inputs and {len(outputs)} outputs. Give a classifier with one of each."
        )


_with_thread_pools: weakref.WeakSet[Backend] = weakref.WeakSet()


def _abandon_thread_pools() -> None:
    """A forked child has none of its parent's threads: it must neither use their pools nor, by freeing, join them."""
    for backend in _with_thread_pools:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(dict(vars(backend))))
        backend._forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_thread_pools)
