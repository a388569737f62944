"""The resize calls in the note beside a file, run as they are written, against the runtime's pixels."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from other_runtimes import HOME
from PIL import Image, ImageOps

from devices.jvm_examples import scene
from edgecnn.exporting.rendering import render
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.preprocessing import prepare

OPENCV = """
import sys, cv2
image, (columns, rows) = cv2.imread(sys.argv[1]), (96, 48)
centre = image[:, 100:700]
pixels = {}
bars = (64 - len(pixels)) // 2
sys.stdout.buffer.write(cv2.copyMakeBorder(pixels, bars, bars, 0, 0, cv2.BORDER_CONSTANT, value=0).tobytes())
"""
SHARP = "const sharp = require('sharp'), file = process.argv[1]; {}.then(pixels => process.stdout.write(pixels))"


def output_of(folder, program, *arguments):
    if not (HOME / folder).exists() or not shutil.which(program):
        pytest.skip(f"{folder} is not installed: see .ci/install-runtimes")
    return subprocess.run([program, *arguments], cwd=HOME / folder, stdout=subprocess.PIPE, check=True).stdout


LIBRARIES = {
    "Pillow": lambda call, file: eval(
        call, {"Image": Image, "ImageOps": ImageOps, "image": Image.open(file)}
    ).tobytes(),
    "OpenCV": lambda call, file: output_of("consumers", HOME / "consumers/bin/python", "-c", OPENCV.format(call), file),
    "sharp": lambda call, file: output_of("sharp", "node", "-e", SHARP.format(call), file),
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(("preprocessing", "channels"), [("resize", 3), ("crop", 3), ("pad", 3), ("resize", 1)])
def test_the_notes_call_gives_the_runtimes_pixels(tmp_path, library, preprocessing, channels):
    shape, file = (64, 96, channels), tmp_path / "picture.png"
    scene((800, 400)).save(file)
    calls = render("resize_calls.md", card=ModelCard(("a", "b"), shape, preprocessing)).decode()
    pixels = LIBRARIES[library](re.search(rf"\| {library} \| `(.*?)`", calls)[1], file)
    # On this picture OpenCV's default filter is off by 12 levels.
    assert np.abs(np.frombuffer(pixels, np.uint8).astype(int) - prepare(file, shape, preprocessing).ravel()).mean() < 2


def test_the_note_has_a_call_for_each_library(digit_exports):
    note = (digit_exports / "model.photo.tflite.md").read_text()
    assert all(f"| {library} | `" in note for library in (*LIBRARIES, "Android", "iOS"))
