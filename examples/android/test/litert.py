"""Stands in for Android's native interpreter: pixels on standard input, probabilities on standard output."""

import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter

interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
(image,), (probabilities,) = interpreter.get_input_details(), interpreter.get_output_details()
while pixels := sys.stdin.buffer.readline():
    interpreter.set_tensor(
        image["index"], np.frombuffer(bytes.fromhex(pixels.decode()), np.uint8).reshape(image["shape"])
    )
    interpreter.invoke()
    print(*interpreter.get_tensor(probabilities["index"])[0], flush=True)
