"""TFLite files, in LiteRT."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn_runtime.backends.base import Backend, TensorSpec, require_one_each
from edgecnn_runtime.backends.quiet import native_stderr_silenced
from edgecnn_runtime.errors import ProviderError, require_extra


class TfliteBackend(Backend):
    """An interpreter serves one call at a time, so there are as many as there have been calls at once."""

    def _load(self) -> None:
        if self.provider == "cuda":
            raise ProviderError("A TFLite file runs on the CPU only. For CUDA, export with --format onnx.")
        self.provider = "cpu"
        require_extra("tflite", "ai_edge_litert", "Running a TFLite file")
        interpreter = self._new_interpreter()
        # LiteRT announces its delegate once a process, and Python has no switch for that.
        with native_stderr_silenced():
            interpreter.allocate_tensors()
        inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
        require_one_each(inputs, outputs)
        self.input, self.output = _spec(inputs[0]), _spec(outputs[0])
        self._input_index, self._output_index = inputs[0]["index"], outputs[0]["index"]
        self._idle = [interpreter]

    def _run(self, batch: NDArray[Any]) -> NDArray[Any]:
        try:
            interpreter = self._idle.pop()
        except IndexError:
            interpreter = self._new_interpreter()
            interpreter.allocate_tensors()
        interpreter.set_tensor(self._input_index, batch)
        interpreter.invoke()
        output: NDArray[Any] = interpreter.get_tensor(self._output_index)
        self._idle.append(interpreter)
        return output

    def _new_interpreter(self) -> Any:
        from ai_edge_litert.interpreter import Interpreter

        return Interpreter(model_content=self._content, num_threads=self._threads)


def _spec(details: dict[str, Any]) -> TensorSpec:
    scale, zero_point = details["quantization"]
    return TensorSpec(tuple(details["shape"].tolist()), np.dtype(details["dtype"]), float(scale), int(zero_point))
