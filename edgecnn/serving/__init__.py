"""An exported model over HTTP."""

MAX_BODY_MB = 100
MAX_BATCH = 1000
