"""ONNX files, in onnxruntime."""

import contextlib
import io
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn_runtime.backends.base import Backend, TensorSpec, require_one_each
from edgecnn_runtime.backends.quiet import native_stderr_silenced
from edgecnn_runtime.errors import ProviderError, first_line, require_extra

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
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
                session = self._open_on_cuda()
            except ProviderError:
                if self.provider == "cuda":
                    raise
        self.provider = "cuda" if session else "cpu"
        self._session = session or self._open(_CPU, {})
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        require_one_each(inputs, outputs)
        self.input, self.output = _spec(inputs[0]), _spec(outputs[0])
        self._input_name, self._output_names = inputs[0].name, [outputs[0].name]

    def _run(self, batch: NDArray[Any]) -> NDArray[Any]:
        output: NDArray[Any] = self._session.run(self._output_names, {self._input_name: batch})[0]
        return output

    def _open(self, provider: str, settings: dict[str, str]) -> Any:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = _FATAL_ONLY  # Errors are raised anyway.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return onnxruntime.InferenceSession(self._content, options, [(provider, settings)], enable_fallback=0)

    def _open_on_cuda(self) -> Any:
        onnxruntime = import_onnxruntime()
        if _CUDA not in onnxruntime.get_available_providers():
            raise ProviderError(
                "This onnxruntime was built without CUDA. Install edgecnn's 'cuda' extra in place of 'onnx', "
                "in an environment of its own."
            )
        advice = "Check the NVIDIA driver with nvidia-smi, or use the provider 'cpu'."
        try:
            with contextlib.redirect_stdout(io.StringIO()) as complaints, native_stderr_silenced():
                onnxruntime.preload_dlls()
                # TF32 keeps 10 bits of each number, which is not the arithmetic that parity was proven on.
                session = self._open(_CUDA, {"use_tf32": "0"})
        except Exception as error:
            raise ProviderError(f"CUDA did not start ({first_line(error)}). {advice}") from error
        # onnxruntime falls back to the CPU even when told not to.
        if _CUDA not in session.get_providers():
            reason = complaints.getvalue().strip().partition("\n")[0] or "its libraries did not load"
            raise ProviderError(f"CUDA did not start ({reason}). {advice}")
        return session


def _spec(tensor: Any) -> TensorSpec:
    name = tensor.type.removeprefix("tensor(").removesuffix(")")
    shape = tuple(length if isinstance(length, int) and length > 0 else None for length in tensor.shape)
    return TensorSpec(shape, np.dtype(_NUMPY_NAMES.get(name, name)))
