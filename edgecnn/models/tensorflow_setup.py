"""What has to happen before TensorFlow is imported."""

import os
import platform

from edgecnn_runtime.errors import require_extra


def require_tensorflow(job: str) -> None:
    require_extra("train", "tensorflow", job)
    if platform.machine() in ("x86_64", "AMD64"):
        # TensorFlow turns oneDNN on only for CPUs with AVX-512, but it also trains half again as fast on AVX2.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
