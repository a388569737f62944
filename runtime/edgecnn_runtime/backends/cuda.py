"""Starting onnxruntime's CUDA provider, and saying why it did not start."""

import contextlib
import io
import re
import tempfile
from collections.abc import Callable
from typing import Any

from edgecnn_runtime.backends.quiet import native_stderr_to
from edgecnn_runtime.errors import ProviderError, first_line

CUDA = "CUDAExecutionProvider"

_OLDEST_DRIVERS = {"12": 525, "13": 580}
# onnxruntime puts hundreds of characters of C++ signatures before the cause.
_CAUSES = (
    (r"(?:libcuda\.so|nvcuda\.dll)", "No NVIDIA driver is installed"),
    (r"CUDA failure 35\b", "The NVIDIA driver is missing or too old"),
    (r"CU\w+ failure \d+: ([^;\n]*[^;\s])", r"\1"),
    (r"Failed to load (?:library \S+ with error: )?([\w.]+\.(?:so[.\d]*|dll)):", r"The library \1 did not load"),
)


def open_on_cuda(onnxruntime: Any, open_session: Callable[[], Any]) -> Any:
    if CUDA not in onnxruntime.get_available_providers():
        raise ProviderError(
            "This onnxruntime was built without CUDA. Install edgecnn's 'cuda' extra in place of 'onnx', "
            "in an environment of its own."
        )
    try:
        with tempfile.TemporaryFile() as log:
            with contextlib.redirect_stdout(io.StringIO()) as printed, native_stderr_to(log):
                onnxruntime.preload_dlls()
                session = open_session()
            log.seek(0)
            complaints = printed.getvalue() + log.read().decode(errors="replace")
    except Exception as error:
        raise refusal(str(error), onnxruntime.cuda_version) from error
    # onnxruntime falls back to the CPU even when told not to.
    if CUDA not in session.get_providers():
        raise refusal(complaints.strip() or "Its libraries did not load", onnxruntime.cuda_version)
    return session


def refusal(complaints: str, cuda_version: str) -> ProviderError:
    found = (match.expand(cause) for pattern, cause in _CAUSES if (match := re.search(pattern, complaints)))
    cause = next(found, first_line(Exception(complaints))[-200:].rstrip("."))
    major = cuda_version.partition(".")[0]
    driver = f"driver {_OLDEST_DRIVERS[major]} or later" if major in _OLDEST_DRIVERS else "a driver for it"
    return ProviderError(
        f"{cause[:1].upper()}{cause[1:]}, so CUDA did not start. This onnxruntime needs CUDA {major} and cuDNN, which "
        f"edgecnn's 'cuda' extra installs, and {driver}: see nvidia-smi. Or use the provider 'cpu'."
    )
