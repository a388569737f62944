"""Runs a file in the real TFLite Micro interpreter: in a process of its own, since it crashes on what it dislikes."""

import io
import re
import subprocess
import sys
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.errors import ConversionError
from edgecnn_converters.tflite.footprint import footprint

_PROGRAM = """
import io, sys, numpy
from tflite_micro.python.tflite_micro.runtime import Interpreter
given = numpy.load(io.BytesIO(sys.stdin.buffer.read()))
interpreter = Interpreter.from_bytes(given["model"].tobytes(), arena_size=int(sys.argv[1]))
outputs = []
for image in given["images"]:
    interpreter.set_input(image[None], 0)
    interpreter.invoke()
    outputs.append(interpreter.get_output(0))
interpreter.print_allocations()
sys.stdout.buffer.write(numpy.concatenate(outputs).tobytes())
"""


class MicroRun(NamedTuple):
    probabilities: NDArray[np.float32]
    arena_bytes: int


def has_micro() -> bool:
    return find_spec("tflite_micro") is not None


def run_on_micro(content: bytes, images: NDArray[np.uint8], arena: int | None = None) -> MicroRun:
    """By default in the arena that the footprint gives for the reference kernels."""
    given = io.BytesIO()
    np.savez(given, model=np.frombuffer(content, np.uint8), images=images)
    command = [sys.executable, "-P", "-c", _PROGRAM, str(arena or footprint(content).arena)]
    done = subprocess.run(command, input=given.getvalue(), capture_output=True)
    log = done.stderr.decode(errors="replace").strip()
    if done.returncode or not (total := re.search(r"Arena allocation total (\d+)", log)):
        cause = log.partition("\n")[0].strip() or "it crashed"
        raise ConversionError(f"TFLite Micro cannot run this model ({cause}). Export without --c-array.")
    return MicroRun(np.frombuffer(done.stdout, np.float32).reshape(len(images), -1), int(total[1]))
