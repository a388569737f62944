"""The quantization plan of an export, saved beside it."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgecnn_converters.converter import Plan

PLAN_VERSION = 1


def plan_files(path: Path, content: bytes, plan: "Plan") -> dict[Path, bytes]:
    record = {"plan_version": PLAN_VERSION, "sha256": hashlib.sha256(content).hexdigest(), "plan": plan.to_json()}
    return {Path(f"{path}.json"): json.dumps(record, indent=1).encode() + b"\n"}


def read_plan(path: Path, content: bytes) -> dict[str, Any] | None:
    """None unless a plan of this very file lies beside it."""
    try:
        record = json.loads(Path(f"{path}.json").read_bytes())
        return dict(record["plan"]) if record["sha256"] == hashlib.sha256(content).hexdigest() else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
