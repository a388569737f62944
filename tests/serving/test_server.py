"""The real command, on a real socket, and its page in a real browser."""

import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from edgecnn.serving.server import listen
from edgecnn_runtime import EdgecnnError
from runtime.shape_models import SHAPES, draw, encode, onnx_file

LABELS = ("<b>ring</b>", "cross", "zed")


@pytest.fixture(scope="module")
def url(serving):
    with serving(onnx_file(labels=LABELS)) as server:
        yield server.url


@pytest.fixture
def page(browser, url):
    with browser.new_page() as page:
        page.goto(url)
        page.get_by_text("3 classes").wait_for()
        yield page


def test_the_server_listens_on_loopback_and_answers_concurrent_clients(url):
    assert url.startswith("http://127.0.0.1:")
    pictures = [encode(draw(shape)) for shape in SHAPES] * 40
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client, ThreadPoolExecutor(16) as pool:
        labels = tuple(pool.map(lambda picture: client.post("predict", content=picture).json()["label"], pictures))
    assert labels == LABELS * 40


def test_a_busy_port_names_the_way_out():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(EdgecnnError, match=r"in use.*--port"):
        listen(*taken.getsockname())


def test_a_drawing_is_answered_and_clear_forgets_it(page):
    pad = page.locator("#pad").bounding_box()
    for number, (x, y) in enumerate([(0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)]):
        page.mouse.move(pad["x"] + x * pad["width"], pad["y"] + y * pad["height"], steps=3)
        if number == 0:
            page.mouse.down()
    page.mouse.up()
    page.get_by_text("% sure").wait_for()
    assert page.inner_text("#label") == "zed"
    assert page.locator("#ranking tr").count() == 3
    assert page.locator("#seen img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 28
    page.click("#clear")
    assert (page.inner_text("#label"), page.is_visible("#seen")) == ("", False)


def test_a_dropped_photo_is_answered_and_labels_stay_text(page):
    dropped = page.evaluate_handle(
        "bytes => { const t = new DataTransfer(); t.items.add(new File([new Uint8Array(bytes)], 'a.jpg')); return t }",
        list(encode(draw("ring"), "JPEG")),
    )
    page.dispatch_event("#pad", "drop", {"dataTransfer": dropped})
    page.get_by_text("% sure").wait_for()
    assert page.inner_text("#label") == "<b>ring</b>"
    assert page.locator("b").count() == 0


def test_a_file_that_is_no_picture_shows_the_reason(page):
    page.set_input_files("#file", {"name": "notes.png", "mimeType": "image/png", "buffer": b"nonsense"})
    assert "known format" in page.inner_text("#note.error")
