"""The Android example under Robolectric, and the Java service, against the runtime's pixels and answers."""

import io
import json
import os
import re
import subprocess
import urllib.error
import urllib.request
from functools import cache

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import edgecnn
from devices.jvm_examples import ENVIRONMENT, FORMATS, MAVEN, copy_of, run_jobs, scene
from edgecnn_runtime import Classifier
from edgecnn_runtime.card import METADATA_KEY, ModelCard, seal
from pages.sites import COLOURS, DIGITS, SEVEN_PHOTO, colour_file
from runtime.shape_models import draw, encode, onnx_file

TWELVE_MEGAPIXELS = (4032, 3024)
KINDS = {
    "resize": ("resize", (48, 64, 3)),
    "crop": ("crop", (48, 64, 3)),
    "pad": ("pad", (48, 64, 3)),
    "grey-resize": ("resize", (48, 64, 1)),
    "grey-crop": ("crop", (48, 64, 1)),
}
UNSURE_BELOW = 0.6


def colour_onnx(preprocessing, shape, **fields):
    """As `colour_file`."""
    weights = np.eye(3, dtype=np.float32) if shape[2] == 3 else np.array([[1, 0, -1]], np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("Cast", ["image"], ["pixels"], to=TensorProto.FLOAT),
            helper.make_node("ReduceMean", ["pixels"], ["means"], axes=(1, 2), keepdims=0),
            helper.make_node("MatMul", ["means", "weights"], ["logits"]),
            helper.make_node("Softmax", ["logits"], ["probabilities"]),
        ],
        "colours",
        [helper.make_tensor_value_info("image", TensorProto.UINT8, ["N", *shape])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["N", 3])],
        [numpy_helper.from_array(weights / 64, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {METADATA_KEY: ModelCard(COLOURS, shape, preprocessing, **fields).to_json()})
    return seal(model.SerializeToString())


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@cache
def small_pictures():
    picture, half_clear = scene((403, 301)), scene((200, 200))
    half_clear.putalpha(Image.linear_gradient("L").resize((200, 200)).point(lambda level: min(255, 2 * level)))
    return {
        "upright.png": encode(picture),
        "wide.png": encode(scene((900, 211))),
        "small.png": encode(scene((21, 33))),
        "grey.png": encode(picture.convert("L")),
        "grey.jpg": encode(picture.convert("L"), "JPEG"),
        "palette.png": encode(picture.quantize(16)),
        "half-clear.png": encode(half_clear),
        "half-clear-grey.png": encode(half_clear.convert("LA")),
        "dark-strokes.png": encode(draw("zed", ground=(0, 0, 0, 0), mode="RGBA")),
        "light-strokes.png": encode(draw("zed", pen="white", ground=(0, 0, 0, 0), mode="RGBA")),
        **{f"{colour}.png": encode(Image.new("RGB", (50, 50), colour)) for colour in ("red", "lime", "blue")},
        **{f"turn-{turn}.jpg": encode(picture, "JPEG", exif=turned(turn)) for turn in range(1, 9)},
    }


@cache
def large_photos():
    return {
        "12-megapixels.jpg": encode(scene(TWELVE_MEGAPIXELS), "JPEG", exif=turned(6)),
        "odd.jpg": encode(scene((1301, 1999)), "JPEG", exif=turned(3)),
    }


def frames():
    """As a camera's sensor gives them, named by the clockwise turn that they need."""
    return {f"frame-{turn}.png": encode(scene((403, 301)).rotate(turn, expand=True)) for turn in (90, 180, 270)}


@pytest.fixture(scope="module")
def flowers(outside, tmp_path_factory):
    """A real model's folder, and 100 real photos. Some are enlarged to 12 megapixels and laid on their side."""
    photos, folder = outside / "photos/flowers", tmp_path_factory.mktemp("flowers")
    edgecnn.export(outside / "backbones/flowers_mobilenet_v2.keras", data=photos / "val", quantize="none", out=folder)
    pictures = [path.read_bytes() for path in sorted(photos.glob("test/*/*"))[::7][:100]]
    for number in range(0, 100, 20):
        large = Image.open(io.BytesIO(pictures[number])).rotate(90, expand=True).resize(TWELVE_MEGAPIXELS[::-1])
        pictures[number] = encode(large, "JPEG", exif=turned(6))
    return folder, {f"{number}.jpg": picture for number, picture in enumerate(pictures)}


@pytest.fixture(scope="module", params=FORMATS)
def answers(request, tmp_path_factory):
    """By job and picture. One run does all the jobs, since starting takes longer than any."""
    example = request.param
    project, is_app = copy_of(example, tmp_path_factory.mktemp(example)), example == "android"
    model = colour_file if is_app else colour_onnx
    pictures = small_pictures() | (frames() if is_app else {})
    jobs = {kind: (model(*KINDS[kind], unsure_below=UNSURE_BELOW), pictures) for kind in KINDS}
    jobs |= {f"large-{kind}": (model(*KINDS[kind]), large_photos()) for kind in ("crop", "grey-resize")}
    digits = DIGITS.read_bytes() if is_app else colour_onnx("pad", (128, 128, 3), front_end="ink")
    jobs["ink"] = digits, {"seven.jpg": SEVEN_PHOTO.read_bytes(), "blank.png": encode(Image.new("L", (90, 60), 255))}
    if "EDGECNN_TEST_DATA" in os.environ:
        folder, photos = request.getfixturevalue("flowers")
        jobs["flowers"] = (folder / f"model.{FORMATS[example]}").read_bytes(), photos
    return run_jobs(project, jobs)


@pytest.mark.parametrize("kind", KINDS)
def test_a_picture_is_prepared_as_in_the_runtime(answers, kind):
    errors = {name: answer.pixel_errors.mean() for name, answer in answers[kind].items()}
    assert {name: error for name, error in errors.items() if error >= 1} == {}


@pytest.mark.parametrize("kind", ["large-crop", "large-grey-resize"])
def test_a_large_photo_is_prepared_as_in_the_runtime(answers, kind):
    assert max(answer.pixel_errors.mean() for answer in answers[kind].values()) < 1


def test_labels_confidence_and_doubt_are_the_runtimes(answers):
    given = answers["resize"]
    assert [given[f"{colour}.png"].label for colour in ("red", "lime", "blue")] == list(COLOURS)
    assert (given["red.png"].unsure, given["upright.png"].unsure) == (False, True)
    for answer in given.values():
        assert answer.confidence == pytest.approx(answer.expected.confidence, abs=0.01)


def test_a_photo_file_gives_no_label_for_a_blank_picture(answers):
    blank, seven = answers["ink"]["blank.png"], answers["ink"]["seven.jpg"]
    assert (blank.label, blank.confidence, blank.unsure) == (None, 0, True)
    assert seven.label == seven.expected.label is not None


@pytest.mark.usefixtures("outside")
def test_real_photos_get_the_runtimes_labels(answers):
    assert sum(answer.agrees for answer in answers["flowers"].values()) >= 99


def serve(project, model):
    (project / "model.onnx").write_bytes(model)
    command = [*MAVEN, "compile", "exec:java", "-Dexec.args=model.onnx 0"]
    return subprocess.Popen(command, cwd=project, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)


def post(url, content):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, content, timeout=60) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def test_the_service_answers_pictures_and_refuses_the_rest(tmp_path):
    model, picture = colour_onnx("resize", (48, 64, 3)), small_pictures()["blue.png"]
    with serve(copy_of("java", tmp_path), model) as service:
        try:
            url = re.search(r"http://\S+", service.stdout.readline())[0]
            for content, reason in [
                (b"words", "Post a JPEG"),
                (picture[:60], "PNG"),
                (encode(Image.new("1", (9000, 1))), "8192 pixels"),
                (bytes((32 << 20) + 1), "32 MiB"),
            ]:
                status, answer = post(url, content)
                assert (status, reason in answer["error"]) == (400, True), answer
            confidence = pytest.approx(Classifier(model).predict(picture).confidence)
            assert post(url, picture) == (200, {"label": COLOURS[2], "confidence": confidence, "unsure": False})
        finally:
            service.kill()


def test_the_service_refuses_a_file_that_needs_the_ink_front_end(tmp_path):
    with serve(copy_of("java", tmp_path), onnx_file()) as service:
        try:
            assert "Use model.photo.onnx" in service.stdout.readline()
        finally:
            service.kill()
