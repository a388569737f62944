"""Runs a file on Qualcomm's simulator of its NPU: python qualcomm.py FILE IMAGES.npy OUTPUTS.npy

It fails if any op is left to the CPU.
"""

import os
import sys

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime
import onnxruntime_qnn as qnn

file, images, outputs = sys.argv[1:]
onnxruntime.register_execution_provider_library(qnn.EP_NAME, qnn.get_library_path())
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
options.add_free_dimension_override_by_name("N", 1)
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == qnn.EP_NAME]
snapdragon_8_gen_3 = {"soc_model": "57", "htp_arch": "75"}
options.add_provider_for_devices(devices, {"backend_path": qnn.get_qnn_htp_path(), **snapdragon_8_gen_3})
session = onnxruntime.InferenceSession(file, options, enable_fallback=0)
np.save(outputs, np.concatenate([session.run(None, {"image": image[None]})[0] for image in np.load(images)]))
