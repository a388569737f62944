"""Exports on the runtimes that `.ci/install-runtimes` installs."""

import functools
import json
import shutil
import subprocess

import numpy as np
import pytest
from agreement import agreement
from other_runtimes import DRIVERS, HOME, RUNTIMES, VELA, run_vela

import edgecnn
from converters.test_files import source_of_kind
from converters.test_photo_file import hard_pictures
from edgecnn.parity.reference_file import REFERENCE_PATH, ReferenceFile
from edgecnn_converters.converter import Plan
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_runtime import Classifier
from edgecnn_runtime.precision import INT8, PRECISIONS
from specimens import mistakes_shown, wiring_check_of

NOT_INSTALLED = "it is not installed: see .ci/install-runtimes"
# Emulators take seconds to start, so they get the files whose integer kernels are in question.
EMULATED = ("no-vnni", "arm64")
OPENCV = ("opencv", "opencv-4.14", "opencv-4.10")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        (name, file)
        for name, runtime in RUNTIMES.items()
        for file in runtime.files
        if not (name in EMULATED and "photo" in file)
    ],
)
def test_another_runtime_gives_the_hosts_answers(digit_exports, name, file):
    if not RUNTIMES[name].is_installed:
        pytest.skip(f"{RUNTIMES[name].name}: {NOT_INSTALLED}")
    count = 60 if name == "litert-gpu" else 300  # A software GPU takes a tenth of a second a picture.
    same, tried = agreement(RUNTIMES[name], digit_exports / file, count)
    # This briefly trained net has a few near ties, which one step of rounding can turn.
    assert same >= tried - 1 == count - 1
    picture, listed, tolerance = wiring_check_of(digit_exports / file)
    np.testing.assert_allclose(RUNTIMES[name].run(digit_exports / file, picture[None])[0], listed, atol=tolerance)


@functools.cache
def converter_of(kind, scale, format):
    source = source_of_kind(kind, scale)
    return CONVERTERS[format](source, synthetic_pictures(source.card.input_shape, 20)), source.card


def written(folder, kind, scale, format, plan):
    converter, card = converter_of(kind, scale, format)
    (file := folder / f"model.{format}").write_bytes(converter.convert(plan, card))
    return file, converter.quantizer.images


def assert_same_probabilities(name, file, pictures):
    if not RUNTIMES[name].is_installed:
        pytest.skip(f"{RUNTIMES[name].name}: {NOT_INSTALLED}")
    np.testing.assert_allclose(RUNTIMES[name].run(file, pictures), Classifier(file).run(pictures), atol=0.02)


# Pixels that are shifted for each channel, shifted alike, and only scaled each enter the file in their own way.
INTEGER_KINDS = [
    ("gated", "124,116,104/58,57,57"),
    ("gated, grey", "-1..1"),
    ("gated", "-1..1"),
    ("mobile", "128,128,128/128,128,128"),
    ("branches", "0..1"),
    ("inverted residual", "0..1"),
    ("dense block", "0..1"),
]


@pytest.mark.parametrize("name", [*OPENCV, "qualcomm"])
@pytest.mark.parametrize(("kind", "scale"), INTEGER_KINDS)
def test_any_int8_onnx_file_gives_the_hosts_probabilities(tmp_path, name, kind, scale):
    assert_same_probabilities(name, *written(tmp_path, kind, scale, "onnx", Plan(INT8)))


@pytest.mark.parametrize("name", OPENCV)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_opencv_runs_float_layers_in_any_precision(tmp_path, name, precision):
    second = source_of_kind("gated", "-1..1").fused.layers()[1].name
    plan = Plan(PRECISIONS[precision], frozenset([second]))
    assert_same_probabilities(name, *written(tmp_path, "gated", "-1..1", "onnx", plan))


@pytest.mark.skipif(not VELA.exists(), reason=f"Vela: {NOT_INSTALLED}")
def test_vela_leaves_only_the_closing_softmax_to_the_cpu(digit_exports, tmp_path):
    whole = {"CUSTOM": 1, "DEQUANTIZE": 1, "SOFTMAX": 1}
    assert run_vela(digit_exports / "model.tflite").ops == whole
    for kind, scale in INTEGER_KINDS[:2]:
        assert run_vela(written(tmp_path, kind, scale, "tflite", Plan(INT8))[0]).ops == whole
    for kind in ("gated", "inverted residual"):
        source = source_of_kind(kind, "0..1")
        for_micro = CONVERTERS["tflite"](source, converter_of(kind, "0..1", "tflite")[0].quantizer, for_micro=True)
        (file := tmp_path / "micro.tflite").write_bytes(for_micro.convert(Plan(INT8), source.card))
        assert run_vela(file).ops == whole


@pytest.fixture
def gpu():
    if not RUNTIMES["litert-gpu"].is_installed:
        pytest.skip(f"Software Vulkan: {NOT_INSTALLED}")
    return RUNTIMES["litert-gpu"]


def test_the_gpu_reads_wide_small_and_blank_pictures_as_the_cpu_does(gpu, digit_exports):
    file, pictures = digit_exports / "model.photo.tflite", hard_pictures()
    np.testing.assert_allclose(gpu.run(file, pictures), Classifier(file).run(pictures), atol=0.15)


@pytest.mark.parametrize("quantize", ["int8", "int8-weights", "fp16"])
def test_the_gpu_runs_a_colour_model(gpu, stripes, tmp_path, quantize):
    edgecnn.export(stripes.path, data=stripes.data, format="tflite", quantize=quantize, out=tmp_path)
    same, tried = agreement(gpu, tmp_path / "model.tflite", 60)
    assert same >= tried - 1 == 59


def test_the_gpu_runs_a_mobilenet(gpu, outside, tmp_path):
    model, data = outside / "backbones/flowers_mobilenet_v2.keras", outside / "photos/flowers"
    edgecnn.export(model, data=data, format="tflite", quantize="int8-weights", out=tmp_path)
    assert agreement(gpu, tmp_path / "model.tflite", 10) == (10, 10)
    picture, listed, tolerance = wiring_check_of(tmp_path / "model.tflite")
    np.testing.assert_allclose(gpu.run(tmp_path / "model.tflite", picture[None])[0], listed, atol=tolerance)
    assert len(mistakes_shown(tmp_path / "model.tflite")) == 5


def test_mediapipe_opens_the_photo_file_as_it_is(digit_exports, tmp_path):
    python, file = HOME / "mediapipe/bin/python", digit_exports / "model.photo.tflite"
    # MediaPipe reports usage metrics, so it gets no network.
    offline = ["unshare", "--map-root-user", "--net"]
    if not python.exists() or not shutil.which("unshare") or subprocess.run([*offline, "true"]).returncode:
        pytest.skip(f"MediaPipe, in a network namespace: {NOT_INSTALLED}")
    pictures = ReferenceFile.read(digit_exports / REFERENCE_PATH).load().photo.images[::50]
    np.save(tmp_path / "pictures.npy", pictures)
    command = [*offline, python, DRIVERS / "mediapipe_labels.py", file, tmp_path / "pictures.npy"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    labels, scores = zip(*json.loads(done.stdout), strict=True)
    expected = Classifier(file).run(pictures)
    assert list(labels) == expected.argmax(axis=1).astype(str).tolist()
    np.testing.assert_allclose(scores, expected.max(axis=1), atol=0.1)
