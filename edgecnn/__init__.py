"""Train, export and prove image classifiers for the edge. Each function does what its command does."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edgecnn.commands.audit import audit as audit
    from edgecnn.commands.bench import Timing as Timing
    from edgecnn.commands.bench import bench as bench
    from edgecnn.commands.build import build as build
    from edgecnn.commands.evaluate import evaluate as evaluate
    from edgecnn.commands.export import export as export
    from edgecnn.commands.inspect import Inspection as Inspection
    from edgecnn.commands.inspect import inspect as inspect
    from edgecnn.commands.parity import assert_parity as assert_parity
    from edgecnn.commands.parity import check_parity as check_parity
    from edgecnn.data import Dataset as Dataset
    from edgecnn.data import open_data as open_data
    from edgecnn.listener import Listener as Listener
    from edgecnn.metrics.scores import Score as Score
    from edgecnn.models.runs import Run as Run
    from edgecnn.parity.results import Check as Check
    from edgecnn.parity.results import ParityResult as ParityResult
    from edgecnn.report.page import write_report as write_report
    from edgecnn.training.api import train as train
    from edgecnn.training.pretrained.findings import Audit as Audit
    from edgecnn.training.shrinking.api import shrink as shrink
    from edgecnn.training.shrinking.result import ShrinkResult as ShrinkResult
    from edgecnn_runtime.errors import EdgecnnError as EdgecnnError
else:
    # Imported on first use, so that the command line starts at once and a light install needs no TensorFlow.
    _HOMES = {
        "audit": "edgecnn.commands.audit",
        "Timing": "edgecnn.commands.bench",
        "bench": "edgecnn.commands.bench",
        "build": "edgecnn.commands.build",
        "evaluate": "edgecnn.commands.evaluate",
        "export": "edgecnn.commands.export",
        "Inspection": "edgecnn.commands.inspect",
        "inspect": "edgecnn.commands.inspect",
        "assert_parity": "edgecnn.commands.parity",
        "check_parity": "edgecnn.commands.parity",
        "Dataset": "edgecnn.data",
        "open_data": "edgecnn.data",
        "Listener": "edgecnn.listener",
        "Score": "edgecnn.metrics.scores",
        "Run": "edgecnn.models.runs",
        "Check": "edgecnn.parity.results",
        "ParityResult": "edgecnn.parity.results",
        "write_report": "edgecnn.report.page",
        "train": "edgecnn.training.api",
        "Audit": "edgecnn.training.pretrained.findings",
        "shrink": "edgecnn.training.shrinking.api",
        "ShrinkResult": "edgecnn.training.shrinking.result",
        "EdgecnnError": "edgecnn_runtime.errors",
    }
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'edgecnn' has no attribute '{name}'", name=name)
        return getattr(import_module(_HOMES[name]), name)

    def __dir__():
        return __all__
