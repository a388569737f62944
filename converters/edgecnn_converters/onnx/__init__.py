"""ONNX, in standard ops only."""
