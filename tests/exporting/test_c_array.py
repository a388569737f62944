"""The C array and the note's code, compiled and run. TFLite Micro's wheel has no headers, so those are stand-ins."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

import edgecnn
from edgecnn.exporting.rendering import render
from edgecnn_converters.tflite.micro import has_micro, run_on_micro
from edgecnn_runtime import Classifier
from specimens import striped_pictures

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")

LABELS = ['say "hi" \\', "??/ */ `x` | <b>", "猫1", "two\nlines"]
STAND_IN = """
#pragma once
#include <cstddef>
#include <cstdint>
enum TfLiteStatus { kTfLiteOk, kTfLiteError };
struct TfLiteTensor { union { uint8_t* uint8; float* f; } data; };
static float scores[4];
static std::size_t needed;
namespace tflite {
inline const void* GetModel(const void* bytes) { return bytes; }
template <int capacity> struct MicroMutableOpResolver {
  int added = 0;
#define OP(name) TfLiteStatus Add##name() { return ++added > capacity ? kTfLiteError : kTfLiteOk; }
  OP(Conv2D) OP(Dequantize) OP(FullyConnected) OP(MaxPool2D) OP(Quantize) OP(Reshape) OP(Softmax)
};
struct MicroInterpreter {
  std::size_t given;
  TfLiteTensor result;
  template <class Ops> MicroInterpreter(const void*, Ops&, uint8_t*, std::size_t bytes) : given(bytes) {}
  TfLiteStatus AllocateTensors() { return given < needed ? kTfLiteError : kTfLiteOk; }
  TfLiteStatus Invoke() { return result.data.f = scores, kTfLiteOk; }
  TfLiteTensor* output(int) { return &result; }
};
}
"""
PRINT_THE_ARRAY = """
#include <cstdint>
#include <cstdio>
#include "model.h"
using namespace edgecnn_model;
int main() {
  std::printf("%zu%c", kArenaBytes, 0);
  for (const char* label : kLabels) std::printf("%s%c", label, 0);
  std::fwrite(kModel, 1, kModelBytes, stdout);
  return reinterpret_cast<std::uintptr_t>(kModel) % 16;
}
"""
CALL_THE_LISTING = """
#include <cstdio>
#include <cstdlib>
int main(int, char** arguments) {
  alignas(16) static uint8_t arena[kArenaBytes];
  needed = kArenaBytes + std::atoi(arguments[1]), scores[2] = std::atof(arguments[2]);
  tflite::MicroInterpreter* interpreter = start(arena);
  const char* label = interpreter ? classify(interpreter) : "does not fit";
  std::printf("%s", label ? label : "unsure");
}
"""
CONVERT_A_FRAME = """
#include <stdio.h>
#include <stdlib.h>
int main(int count, char** arguments) {
  int width = atoi(arguments[1]), height = atoi(arguments[2]), depth = atoi(arguments[3]), size = atoi(arguments[4]);
  uint8_t *frame = malloc(width * height * depth), *input = malloc(size);
  if (count != 5 || !fread(frame, width * height * depth, 1, stdin)) return 1;
  frame_to_input(frame, width, height, depth, input);
  fwrite(input, 1, size, stdout);
  free(frame), free(input);
}
"""


@pytest.fixture(scope="module")
def exported(stripes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("micro")
    np.savez(data := folder / "data.npz", **dict(zip("xy", striped_pictures(3_000, seed=3), strict=True)))
    options = {"scale": "0..1", "labels": LABELS, "max_drop": "2%", "c_array": True}
    (check,) = edgecnn.export(stripes.path, "tflite", data=data, out=folder, **options).exports
    assert (check.quantization, check.verdict) == ("int8", "pass")
    return check


def compiled(source, path, *more):
    """A function that runs the program."""
    path.write_text(source)
    compiler = ["gcc", "-std=c99"] if path.suffix == ".c" else ["g++", "-std=c++11"]
    flags = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-I", path.parent, "-o", program := path.with_suffix("")]
    subprocess.run([*compiler, *flags, path, *more], check=True)
    return lambda *given, input=b"": subprocess.check_output([program, *map(str, given)], input=input)


def with_the_array(check):
    return "-I", check.path.parent, check.path.with_name("model.cc")


def test_the_array_gives_the_hosts_labels_in_tflite_micro_within_the_headers_arena(exported, tmp_path):
    printed = compiled(PRINT_THE_ARRAY, tmp_path / "main.cc", *with_the_array(exported))()
    arena, *labels, content = printed.split(b"\0", 1 + len(LABELS))
    assert ([label.decode() for label in labels], content) == (LABELS, exported.path.read_bytes())
    if not has_micro():
        pytest.skip("tflite-micro is not installed")
    pictures, _ = striped_pictures(100, seed=4)
    answers = run_on_micro(content, pictures, int(arena)).probabilities.argmax(axis=1)
    np.testing.assert_array_equal(answers, Classifier(exported.path).run(pictures).argmax(axis=1))
    assert set(answers) == {0, 1, 2, 3}


@pytest.mark.parametrize(("chip", "figure"), [("ESP32", "esp32_arena"), ("ESP32S3", "esp32_s3_arena")])
def test_the_header_gives_each_esp_chip_its_own_arena(exported, tmp_path, chip, figure):
    (tmp_path / "sdkconfig.h").write_text(f"#define CONFIG_IDF_TARGET_{chip} 1\n")
    printed = compiled(PRINT_THE_ARRAY, tmp_path / "main.cc", "-DESP_PLATFORM", *with_the_array(exported))()
    assert int(printed.partition(b"\0")[0]) == getattr(exported.footprint, figure) > exported.footprint.cortex_m_arena


def test_the_notes_listing_answers_and_tells_a_small_arena_and_doubt(exported, tmp_path):
    (headers := tmp_path / "tensorflow/lite/micro").mkdir(parents=True)
    (headers / "micro_interpreter.h").write_text(STAND_IN)
    (headers / "micro_mutable_op_resolver.h").touch()
    listing = re.search(r"```cpp\n(.*?)```", exported.path.with_suffix(".tflite.md").read_text(), re.S)[1]
    run = compiled(listing + CALL_THE_LISTING, tmp_path / "main.cc", *with_the_array(exported))
    assert [run(*given).decode() for given in ((0, 1), (1, 1), (0, 0.01))] == [LABELS[2], "does not fit", "unsure"]


@pytest.mark.parametrize(
    ("preprocessing", "shape"), [("crop", (48, 48, 3)), ("crop", (32, 48, 1)), ("resize", (48, 40, 3))]
)
def test_the_notes_camera_code_gives_pillows_pixels(exported, tmp_path, preprocessing, shape):
    card = replace(exported.card, preprocessing=preprocessing, input_shape=shape)
    note = render("microcontroller.md", card=card, footprint=exported.footprint).decode()
    code = re.search(r"```c\n(.*?)```", note, re.S)[1]
    run = compiled(code + CONVERT_A_FRAME, tmp_path / "main.c", "-fsanitize=address,undefined")
    scene = Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 5, 3), np.uint8))
    for size in ((320, 240), (120, 160), (48, 48), (44, 36)):
        colour = scene.resize(size, Image.Resampling.BICUBIC)
        red, green, blue = np.moveaxis(np.asarray(colour, np.uint16), 2, 0)
        rgb565 = (red >> 3 << 11 | green >> 2 << 5 | blue >> 3).astype(">u2")
        for picture, frame in ((colour, rgb565), (colour.convert("L"), np.asarray(colour.convert("L")))):
            given = np.frombuffer(run(*size, frame.itemsize, np.prod(shape), input=frame.tobytes()), np.uint8)
            scale = ImageOps.fit if preprocessing == "crop" else Image.Image.resize
            wanted = scale(picture, shape[1::-1], Image.Resampling.BILINEAR).convert("RGB" if shape[2] == 3 else "L")
            # RGB565 itself is 2 levels off on average.
            assert np.abs(given - np.ravel(wanted).astype(int)).mean() < (2.5 if min(size) > 100 else 6), size
