"""TFLite, in builtin ops only."""
