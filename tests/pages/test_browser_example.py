"""The browser example: any file of ours, prepared as the runtime prepares it, and a reason for whatever is missing."""

import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from edgecnn_runtime import Classifier
from pages.sites import COLOURS, DIGITS, SEVEN, choose, colour_file, draw, drop, example_page, ready, shown
from runtime.shape_models import encode, onnx_file


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with example_page(DIGITS.read_bytes(), tmp_path_factory.mktemp("site")) as url:
        yield url


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page


def open_model(page, content):
    choose(page, content, "mine.tflite", "#model-file")
    page.get_by_text("mine.tflite: ").wait_for()


def seen_for(page, picture):
    """The pixels that the page gives the model, in RGB."""
    choose(page, picture)
    page.locator("#seen").wait_for()
    png = base64.b64decode(page.get_attribute("#seen img", "src").split(",")[1])
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int)


def pictures():
    """The ramps show a wrong region, turn or channel. The noise shows another filter, or a shift of part of a pixel."""
    ramp = Image.linear_gradient("L")
    colours = Image.merge("RGB", (ramp, ramp.rotate(90), Image.radial_gradient("L")))
    on_its_side = Image.Exif()
    on_its_side[0x0112] = 6
    half_clear = colours.resize((200, 200))
    half_clear.putalpha(ramp.resize((200, 200)).point(lambda level: 255 * (level > 60)))
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    return [
        encode(colours.resize((900, 300))),
        encode(colours.resize((400, 300)), "JPEG", exif=on_its_side),
        encode(half_clear),
        *(
            encode(Image.fromarray(noise[:height, :width]))
            for height, width in [(55, 78), (75, 103), (161, 256), (30, 23)]
        ),
    ]


@pytest.mark.parametrize(("preprocessing", "channels"), [("resize", 3), ("crop", 3), ("pad", 3), ("resize", 1)])
def test_a_picture_is_prepared_and_answered_as_in_the_runtime(page, url, preprocessing, channels):
    content = colour_file(preprocessing, (48, 64, channels))
    open_model(ready(page, url), content)
    for picture in pictures():
        expected = Classifier(content).predict(picture)
        assert np.abs(seen_for(page, picture) - expected.model_input).mean() < 1
        ranking = zip(*(page.locator(f"#ranking {cell}").all_inner_texts() for cell in ("th", "td + td")), strict=True)
        probabilities = {label: float(share.removesuffix("%")) / 100 for label, share in ranking}
        assert probabilities == pytest.approx(expected.probabilities, abs=0.01)


@pytest.mark.parametrize("preprocessing", ["resize", "crop", "pad"])
def test_real_photos_get_the_runtimes_pixels(page, url, outside, preprocessing):
    content = colour_file(preprocessing, (128, 128, 3))
    open_model(ready(page, url), content)
    photos = sorted(outside.glob("photos/flowers/test/*/00[01].jpg"))
    assert len(photos) == 10
    if preprocessing != "pad":  # The runtime decodes a large JPEG smaller, which can move the bars by a pixel.
        photos += sorted(outside.glob("digits/phone-photos/*/*"))[::20]
    for photo in photos:
        expected = Classifier(content).predict(photo)
        assert np.abs(seen_for(page, photo.read_bytes()) - expected.model_input).mean() < 1, photo


@pytest.mark.parametrize("ink", ["white", "black"])
def test_strokes_on_a_transparent_ground_are_read(page, url, ink):
    picture = Image.new("RGBA", (300, 300))
    ImageDraw.Draw(picture).line([(300 * x, 300 * y) for x, y in SEVEN], ink, 16)
    choose(ready(page, url), encode(picture))
    assert shown(page, "sure")[0] == "7"


def test_a_dropped_model_takes_the_ready_models_place(page, url, tmp_path):
    (tmp_path / "colours.tflite").write_bytes(colour_file())
    drop(ready(page, url), tmp_path / "colours.tflite")
    page.get_by_text("colours.tflite: 3 classes, 32\N{MULTIPLICATION SIGN}24 RGB").wait_for()
    choose(page, encode(Image.new("RGB", (50, 50), "lime")))
    assert shown(page, "sure")[0] == COLOURS[1]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: colour_file("ink", (48, 64, 1)), "Use model.photo.tflite"),
        (onnx_file, "not a .tflite file"),
        (lambda: colour_file().replace(b"edgecnn_card", b"another_tool"), "no model card"),
        (lambda: DIGITS.read_bytes()[:8] + bytes(64) + DIGITS.read_bytes()[72:], "cannot open this file"),
    ],
    ids=["needs the front end", "onnx", "another tool's", "damaged"],
)
def test_a_file_that_the_page_cannot_run_says_why_and_the_working_model_stays(page, url, content, reason):
    choose(ready(page, url), content(), "mine.tflite", "#model-file")
    assert reason in shown(page, "error")[1]
    assert page.inner_text("#model").startswith(DIGITS.name)
    draw(page)
    assert shown(page, "sure")[0] == "7"


@pytest.mark.parametrize(
    ("missing", "reason"),
    [
        ("**/*.tflite", "model.photo.tflite could not be fetched"),
        ("**/node_modules/**", "Run npm install"),
        ("**/wasm-utils/**", "Run npm install"),
        ("**/*.wasm", "Run npm install"),
    ],
)
def test_what_is_missing_is_named(page, url, missing, reason):
    page.route(missing, lambda route: route.fulfill(status=404))
    page.goto(url)
    page.get_by_text(reason).locator("visible=true").wait_for()
    assert "Loading" not in page.inner_text("body")
