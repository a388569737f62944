"""Train, export and prove image classifiers for the edge. Each function does what its command does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgecnn.commands.audit import audit as audit
    from edgecnn.commands.bench import bench as bench
    from edgecnn.commands.build import build as build
    from edgecnn.commands.evaluate import evaluate as evaluate
    from edgecnn.commands.inspect import inspect as inspect
    from edgecnn.exporting.api import export as export
    from edgecnn.parity.api import assert_parity as assert_parity
    from edgecnn.parity.api import check_parity as check_parity
    from edgecnn.report.page import write_report as write_report
    from edgecnn.training.api import train as train
    from edgecnn.training.shrinking.api import shrink as shrink

# Imported on first use, so that the command line starts at once and a light install needs no TensorFlow.
_HOMES = {
    "assert_parity": "edgecnn.parity.api",
    "audit": "edgecnn.commands.audit",
    "bench": "edgecnn.commands.bench",
    "build": "edgecnn.commands.build",
    "check_parity": "edgecnn.parity.api",
    "evaluate": "edgecnn.commands.evaluate",
    "export": "edgecnn.exporting.api",
    "inspect": "edgecnn.commands.inspect",
    "shrink": "edgecnn.training.shrinking.api",
    "train": "edgecnn.training.api",
    "write_report": "edgecnn.report.page",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgecnn' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
