"""Train, export and prove image classifiers for the edge. Each function does what its command does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgecnn.building import build as build
    from edgecnn.evaluation import evaluate as evaluate
    from edgecnn.exporting.api import export as export
    from edgecnn.inspection import inspect as inspect
    from edgecnn.parity.api import assert_parity as assert_parity
    from edgecnn.parity.api import check_parity as check_parity
    from edgecnn.report.page import write_report as write_report
    from edgecnn.shrinking.api import shrink as shrink
    from edgecnn.timing import bench as bench
    from edgecnn.training.api import train as train

# Imported on first use, so that the command line starts at once and a light install needs no TensorFlow.
_HOMES = {
    "assert_parity": "edgecnn.parity.api",
    "bench": "edgecnn.timing",
    "build": "edgecnn.building",
    "check_parity": "edgecnn.parity.api",
    "evaluate": "edgecnn.evaluation",
    "export": "edgecnn.exporting.api",
    "inspect": "edgecnn.inspection",
    "shrink": "edgecnn.shrinking.api",
    "train": "edgecnn.training.api",
    "write_report": "edgecnn.report.page",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgecnn' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
