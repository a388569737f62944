"""ONNX files, in onnxruntime."""

import json
import os
import tempfile
import warnings
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn_runtime.backends.base import Backend, Provider, TensorSpec, require_one_each
from edgecnn_runtime.backends.cuda import CUDA, open_on_cuda, refusal
from edgecnn_runtime.backends.quiet import native_stderr_silenced
from edgecnn_runtime.errors import ProviderError, require_extra

_CPU = "CPUExecutionProvider"
_FATAL_ONLY = 4
_NUMPY_NAMES = {"float": "float32", "double": "float64"}


def import_onnxruntime() -> Any:
    """onnxruntime, with its telemetry off unless the user has chosen otherwise."""
    require_extra("onnx", "onnxruntime", "Running an ONNX file")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


class OnnxBackend(Backend):
    def _load(self) -> None:
        session = None
        if self.provider != "cpu":
            try:
                session = _proven(self._open("cuda"))
            except ProviderError as error:
                if self.provider == "cuda":
                    raise
                if CUDA in import_onnxruntime().get_available_providers():
                    warnings.warn(f"The model runs on the CPU. {error}", RuntimeWarning, stacklevel=1)
        self.provider = "cuda" if session else "cpu"
        self._session = session or self._open("cpu")
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        require_one_each(inputs, outputs)
        self.input, self.output = _spec(inputs[0]), _spec(outputs[0])
        self._input_name, self._output_names = inputs[0].name, [outputs[0].name]

    def _run(self, batch: NDArray[Any]) -> NDArray[Any]:
        output: NDArray[Any] = self._session.run(self._output_names, {self._input_name: batch})[0]
        return output

    def placement(self, batch: NDArray[Any]) -> dict[Provider, Counter[str]]:
        """The ops that ran on each device for this batch, by onnxruntime's profile."""
        with tempfile.TemporaryDirectory() as folder:
            session = self._open(self.provider, profile=Path(folder, "profile"))
            session.run(None, {self._input_name: batch})
            events = json.loads(Path(session.end_profiling()).read_bytes())
        ops: dict[Provider, Counter[str]] = {"cpu": Counter(), "cuda": Counter()}
        for event in events:
            if event["name"].endswith("_kernel_time") and not event["args"]["op_name"].startswith("Memcpy"):
                ops["cuda" if event["args"]["provider"] == CUDA else "cpu"][event["args"]["op_name"]] += 1
        return ops

    def _open(self, provider: Provider, profile: Path | None = None) -> Any:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = _FATAL_ONLY  # Errors are raised anyway.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if profile:
            options.enable_profiling, options.profile_file_prefix = True, str(profile)
        open_session = partial(onnxruntime.InferenceSession, self._content, options, enable_fallback=0)
        if provider == "cpu":
            return open_session([_CPU])
        # TF32 keeps 10 bits of each number, which is not the arithmetic that parity was proven on.
        return open_on_cuda(onnxruntime, partial(open_session, [(CUDA, {"use_tf32": "0"})]))


def _proven(session: Any) -> Any:
    """cuDNN loads at the first convolution, so a session that has started may still be unable to run."""
    session.disable_fallback()  # Some releases ignore enable_fallback, and would go on with the CPU.
    specs = {tensor.name: _spec(tensor) for tensor in session.get_inputs()}
    # Where another tool's file leaves more than the batch free, a guess could fail on any provider.
    if all(None not in spec.shape[1:] for spec in specs.values()):
        black = {name: np.zeros([length or 1 for length in spec.shape], spec.dtype) for name, spec in specs.items()}
        try:
            with native_stderr_silenced():
                session.run(None, black)
        except Exception as error:  # onnxruntime's errors share no base class.
            raise refusal(str(error), import_onnxruntime().cuda_version) from error
    return session


def _spec(tensor: Any) -> TensorSpec:
    name = tensor.type.removeprefix("tensor(").removesuffix(")")
    shape = tuple(length if isinstance(length, int) and length > 0 else None for length in tensor.shape)
    return TensorSpec(shape, np.dtype(_NUMPY_NAMES.get(name, name)))
