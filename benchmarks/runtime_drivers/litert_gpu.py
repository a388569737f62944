"""Runs a file on LiteRT's GPU accelerator, at its default of fp16: python litert_gpu.py FILE IMAGES.npy OUTPUTS.npy"""

import sys

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.interpreter import Interpreter

file, images, outputs = sys.argv[1:]
# Without the CPU in the list, an operator that the GPU lacks is an error, not a silent fallback.
model = CompiledModel.from_file(file, HardwareAccelerator.GPU)
classes = Interpreter(file).get_output_details()[0]["shape"][1]
given, answered = model.create_input_buffers(0), model.create_output_buffers(0)
answers = []
for image in np.load(images):
    given[0].write(image)
    model.run_by_index(0, given, answered)
    answers.append(answered[0].read(classes, np.float32))
np.save(outputs, answers)
