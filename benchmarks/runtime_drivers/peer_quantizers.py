"""Quantizes with other tools, at their defaults: python peer_quantizers.py FOLDER

FOLDER holds float.tflite, float.onnx and calibration.npy. This adds ai-edge-quantizer.tflite and nncf.onnx.
"""

import os
import sys
from pathlib import Path

# Each of these reports its use otherwise.
os.environ |= {"NNCF_CI": "1", "ORT_DISABLE_TELEMETRY": "1"}
sys.modules["openvino_telemetry"] = None

import nncf  # noqa: E402
import numpy as np  # noqa: E402
import onnx  # noqa: E402
from ai_edge_litert.interpreter import Interpreter  # noqa: E402
from ai_edge_quantizer import Quantizer, recipe  # noqa: E402

folder = Path(sys.argv[1])
samples = [{"image": image[np.newaxis]} for image in np.load(folder / "calibration.npy")]

(signature,) = Interpreter(str(folder / "float.tflite")).get_signature_list()
quantizer = Quantizer(str(folder / "float.tflite"), recipe.static_wi8_ai8())
ranges = quantizer.calibrate({signature: samples}, num_threads=1)
(folder / "ai-edge-quantizer.tflite").write_bytes(quantizer.quantize(ranges).quantized_model)

model = nncf.quantize(onnx.load(folder / "float.onnx"), nncf.Dataset(samples), subset_size=len(samples))
onnx.save(model, folder / "nncf.onnx")
