"""The browser example on loopback, models for the pages, and a user's gestures."""

import json
import shutil
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
from other_runtimes import NODE_MODULES, served

from edgecnn_converters.tflite.flatbuffer import add_metadata, pack, unpack
from edgecnn_runtime.card import METADATA_KEY, ModelCard, seal
from specimens import ROOT

DIGITS = ROOT / "examples/mnist/model.photo.tflite"
SEVEN_PHOTO = ROOT / "examples/mnist/seven.jpg"
SEVEN = [(0.3, 0.25), (0.7, 0.25), (0.45, 0.8)]
INTO_CORNERS = {
    "7 in a top corner": [(0.01, 0.01), (0.4, 0.01), (0.15, 0.55)],
    "2 in a bottom corner": [(0.62, 0.6), (0.75, 0.5), (0.9, 0.55), (0.88, 0.7), (0.6, 0.99), (0.99, 0.99)],
    "1 down the side": [(0.01, 0.35), (0.01, 0.99)],
    "7 that fills the pad": [(0.01, 0.01), (0.99, 0.01), (0.35, 0.99)],
}
COLOURS = ("<b>red</b>", 'gr"}een', "bleu été")
SMALL_PHONE = {"viewport": {"width": 375, "height": 553}, "has_touch": True, "is_mobile": True}


def colour_file(preprocessing="crop", shape=(24, 32, 3), **fields):
    """It names the strongest colour; a grey one names darker pictures later labels."""
    model = unpack(_colour_graph(shape))
    add_metadata(model, METADATA_KEY, ModelCard(COLOURS, shape, preprocessing, **fields).to_json().encode())
    return seal(pack(model))


@cache
def _colour_graph(shape):
    import tensorflow as tf

    weights = np.eye(3, dtype=np.float32) if shape[2] == 3 else np.array([[1, 0, -1]], np.float32)

    @tf.function(autograph=False)
    def classify(image):
        return tf.nn.softmax(tf.reduce_mean(tf.cast(image, tf.float32), (1, 2)) @ (weights / 64))

    traced = classify.get_concrete_function(tf.TensorSpec((1, *shape), tf.uint8))
    return tf.lite.TFLiteConverter.from_concrete_functions([traced]).convert()


@contextmanager
def example_page(model, folder):
    """The example as `npm install` leaves it, with this model in the ready one's place."""
    if not NODE_MODULES.exists():
        pytest.skip("LiteRT.js is not installed: see .ci/install-runtimes")
    example = ROOT / "examples/browser"
    packages = shutil.copytree(example, folder / "browser", ignore=shutil.ignore_patterns("node_*")) / "node_modules"
    packages.mkdir()
    (packages / "@litertjs").symlink_to(NODE_MODULES / "@litertjs")
    linked = json.loads((example / "package.json").read_text())["dependencies"]["edgecnn-page"]
    (packages / "edgecnn-page").symlink_to(example / linked.removeprefix("file:"))
    (folder / "mnist").mkdir()
    (folder / "mnist" / DIGITS.name).write_bytes(model)
    with served(folder) as url:
        yield url + "browser/"


def ready(page, url):
    page.goto(url)
    page.get_by_text("The answer will appear here.").wait_for()
    return page


def on_pad(page, *points):
    """Screen coordinates, for shares of the pad's width and height."""
    pad = page.locator("#pad").bounding_box()
    return [{"x": pad["x"] + x * pad["width"], "y": pad["y"] + y * pad["height"]} for x, y in points]


def draw(page, points=SEVEN):
    first, *rest = on_pad(page, *points)
    page.mouse.move(**first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(**point, steps=3)
    page.mouse.up()


def touch(page, *moments):
    """Each moment is an event's kind, and each finger's place on the pad."""
    session, (corner, far) = page.context.new_cdp_session(page), on_pad(page, (0, 0), (1, 1))
    side = far["x"] - corner["x"]
    for kind, *fingers in moments:
        points = [
            {"id": i, "x": corner["x"] + x * side, "y": corner["y"] + y * side} for i, (x, y) in enumerate(fingers)
        ]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})


def pad_colour(page, x, y):
    read = "(pad, [x, y]) => [...pad.getContext('2d').getImageData(x * pad.width, y * pad.height, 1, 1).data]"
    return tuple(page.locator("#pad").evaluate(read, [x, y])[:3])


def choose(page, content, name="picture.png", field="#file"):
    page.set_input_files(field, {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def drop(page, path):
    """As from a file manager, so it can be a folder."""
    session, (point,) = page.context.new_cdp_session(page), on_pad(page, (0.5, 0.5))
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "data": data, **point})


def shown(page, kind):
    """The label and the note, once the page shows a "sure" or "unsure" answer, or an "error"."""
    page.locator(f"[data-shows={kind}]").wait_for()
    return page.inner_text("#label"), page.inner_text("#note")
