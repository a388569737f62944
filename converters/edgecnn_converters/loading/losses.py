"""What the scores of a head without an activation mean. Only the loss that it was trained with tells."""

import json
import re
from typing import Any

from edgecnn_converters.io_spec import OutputKind

_BINARY = re.compile(r"binary_?(focal_?)?crossentropy|sigmoid_?(focal_?)?cross_?entropy|\bbce\b")
_REGRESSION = re.compile(r"\bm[sa]e\b|mean_?(squared|absolute)_?error|huber|log_?cosh")


def loss_text(loss: Any) -> str:
    """The names and settings of a loss, live or as any Keras saved it. Empty for none."""

    def describe(live: Any) -> Any:
        return getattr(live, "__name__", type(live).__name__), {"from_logits": getattr(live, "from_logits", None)}

    return json.dumps(loss, default=describe).lower() if loss else ""


def kind_by_loss(loss: str, outputs: int) -> OutputKind | None:
    """None where the loss does not tell."""
    if outputs > 1:
        return "binary logits" if _BINARY.search(loss) else "logits" if "crossentropy" in loss else None
    if re.search(r"from_logits\W+true|with_logits|hinge", loss):
        return "logits"
    # The unit was fitted to the labels 0 and 1 themselves.
    return "sigmoids" if _BINARY.search(loss) or _REGRESSION.search(loss) else None
