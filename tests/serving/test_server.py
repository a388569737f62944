"""The real command, on a real socket."""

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


def test_the_server_listens_on_loopback_and_answers_concurrent_clients(url):
    assert url.startswith("http://127.0.0.1:")
    pictures = [encode(draw(shape)) for shape in SHAPES] * 40
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client, ThreadPoolExecutor(16) as pool:
        labels = tuple(pool.map(lambda picture: client.post("predict", content=picture).json()["label"], pictures))
    assert labels == LABELS * 40


def test_a_busy_port_names_the_way_out():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(EdgecnnError, match=r"in use.*--port"):
        listen(*taken.getsockname())


def test_the_api_docs_need_nothing_from_elsewhere(browser, url):
    elsewhere = []
    with browser.new_page() as page:
        page.route(lambda address: not address.startswith(url), lambda route: (elsewhere.append(route), route.abort()))
        page.goto(url + "docs")
        page.locator('[data-path="/predict/batch"]').wait_for()
    assert elsewhere == []
