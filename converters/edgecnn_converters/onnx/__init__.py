"""ONNX: through tf2onnx, then quantized."""
