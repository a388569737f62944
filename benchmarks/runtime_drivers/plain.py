"""Runs a file with nothing but NumPy and its runtime: python plain.py FILE IMAGES.npy OUTPUTS.npy"""

import os
import sys
from importlib.util import find_spec

import numpy as np

file, images, outputs = sys.argv[1:]
if file.endswith(".onnx"):
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    answers = [session.run(["probabilities"], {"image": image[None]})[0] for image in np.load(images)]
else:
    if find_spec("ai_edge_litert"):
        from ai_edge_litert.interpreter import Interpreter
    else:
        from tflite_runtime.interpreter import Interpreter

    run = Interpreter(file).get_signature_runner()
    answers = [run(image=image[None])["probabilities"] for image in np.load(images)]
np.save(outputs, np.concatenate(answers))
