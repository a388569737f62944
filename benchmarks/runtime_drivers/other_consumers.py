"""Runs a file in OpenVINO or OpenCV: python other_consumers.py openvino|opencv FILE IMAGES.npy OUTPUTS.npy"""

import sys

import numpy as np

consumer, file, images, outputs = sys.argv[1:]
pictures = np.load(images)[:, np.newaxis]
if consumer == "openvino":
    # It reports its use on import, unless this module is missing.
    sys.modules["openvino_telemetry"] = None
    import openvino

    model = openvino.Core().compile_model(file, "CPU", {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"})
    answers = [model(picture)[0] for picture in pictures]
else:
    import cv2

    net, answers = cv2.dnn.readNet(file), []
    for picture in pictures:
        net.setInput(cv2.Mat(picture, wrap_channels=False))
        answers.append(net.forward().reshape(1, -1))
np.save(outputs, np.concatenate(answers))
