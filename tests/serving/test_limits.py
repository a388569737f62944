"""What bounds the server's memory: pixels being decoded, bodies being held, and clients that stall."""

import http.client
import json
import select
import signal
import socket
import struct
import threading
import zlib
from contextlib import ExitStack, closing
from functools import partial

import anyio
import httpx
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from starlette.exceptions import HTTPException

from edgecnn.serving.app import create_app
from edgecnn.serving.decoders import Decoders
from edgecnn_runtime import Classifier
from edgecnn_runtime.pictures import decoded_pixels
from runtime.shape_models import draw, encode, onnx_file

RING = encode(draw("ring"))
MB = 10**6


def png_header(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0)
    return RING[:12] + header + struct.pack(">I", zlib.crc32(header)) + RING[33:]


def large_ring(format, **options):
    return encode(draw("ring", (2400, 2100), (700, 500, 1700, 1500), 60), format, **options)


@pytest.fixture(scope="module")
def client():
    with TestClient(create_app(Classifier(onnx_file()), max_megapixels=4)) as client:
        yield client


@pytest.mark.parametrize(
    ("format", "options"),
    [("PNG", {}), ("GIF", {}), ("BMP", {}), ("WEBP", {"method": 0}), ("TIFF", {}), ("JPEG", {"progressive": True})],
)
def test_a_picture_of_too_many_pixels_is_refused_in_any_format(client, format, options):
    response = client.post("/predict", content=large_ring(format, **options))
    assert response.status_code == 413
    assert "6 megapixels to decode, and the limit is 4" in response.json()["detail"]


def test_a_baseline_jpeg_counts_at_the_size_that_it_is_decoded_at(client):
    assert decoded_pixels(large_ring("JPEG"), 256) == 300 * 263  # An eighth of each side.
    assert client.post("/predict", content=large_ring("JPEG")).json()["label"] == "ring"


def test_a_jpeg_with_a_scan_for_each_channel_counts_in_full():
    head, _, scan = large_ring("JPEG").partition(b"\xff\xda")
    assert decoded_pixels(head + b"\xff\xda\0\x08\x01\x01\0\0\x3f\0" + scan[12:], 256) == 2400 * 2100


@pytest.mark.parametrize("size", [(15_900, 15_900), (1, 3 * MB), (3 * MB, 1)])
def test_the_header_alone_refuses_a_picture_and_a_batch_goes_on(client, size):
    files = [("files", png_header(*size)), ("files", RING)]
    refused, answered = client.post("/predict/batch", files=files).json()
    assert "--max-megapixels" in refused["error"]
    assert answered["label"] == "ring"


def test_a_large_picture_within_the_limit_is_answered(client):
    large = encode(draw("ring").resize((2000, 2000), Image.Resampling.NEAREST))
    assert [client.post("/predict", content=large).json()["label"] for _ in range(2)] == ["ring", "ring"]


def test_large_pictures_share_the_limit_and_small_ones_pass_them(monkeypatch):
    monkeypatch.setattr("edgecnn.serving.decoders.default_workers", lambda: 4)
    begun, may_end = threading.Semaphore(0), threading.Event()

    def slow():
        begun.release()
        return may_end.wait()

    async def scenario():
        decoders = Decoders(256, max_megapixels=10, timeout=0.2)
        async with anyio.create_task_group() as others:
            try:
                for _ in range(2):
                    others.start_soon(decoders.run, png_header(2000, 2000), slow)
                    assert await anyio.to_thread.run_sync(partial(begun.acquire, timeout=60))
                assert await decoders.run(RING, lambda: "small") == "small"
                with pytest.raises(HTTPException, match=r"503.*large pictures"):
                    await decoders.run(png_header(2000, 2000), lambda: "one too many")
            finally:
                may_end.set()
        assert await decoders.run(png_header(5000, 2000), lambda: "all is free") == "all is free"

    anyio.run(scenario)


@pytest.mark.parametrize(
    ("cores", "content", "takes_a_thread"),
    [(1, RING, False), (2, RING, True), (1, png_header(1000, 1000), True), (1, RING + bytes(100_000), True)],
    ids=["tiny", "two cores", "many pixels", "many bytes"],
)
def test_only_a_tiny_picture_on_a_single_core_holds_up_the_event_loop(monkeypatch, cores, content, takes_a_thread):
    monkeypatch.setattr("edgecnn.serving.decoders.default_workers", lambda: cores)
    decoder = anyio.run(Decoders(256, max_megapixels=10, timeout=1).run, content, threading.get_ident)
    assert (decoder != threading.get_ident()) == takes_a_thread


def start_upload(url, length, first_bytes=b"x"):
    address = httpx.URL(url)
    connection = http.client.HTTPConnection(address.host, address.port, timeout=60)
    connection.request("POST", "/predict", first_bytes, {"Content-Length": str(length)})
    return closing(connection)


def status_of(url, content):
    return httpx.post(url + "predict", content=content, timeout=60, trust_env=False).status_code


def test_stalled_uploads_hold_a_bounded_share_and_do_not_outlive_sigterm(serving):
    with serving(onnx_file(), "--timeout", "600") as server, ExitStack() as stack:
        uploads = []
        for _ in range(15):
            uploads.append(stack.enter_context(start_upload(server.url, 99 * MB)))
            assert status_of(server.url, RING) == 200
        # The fourth would take over half of the 103 MB that three leave free.
        for upload in uploads[3:]:
            response = upload.getresponse()
            assert (response.status, response.headers["Retry-After"]) == (503, "2")
        assert select.select([upload.sock for upload in uploads[:3]], [], [], 0)[0] == []
        assert status_of(server.url, bytes(20 * MB)) == 400
        assert status_of(server.url, iter([bytes(MB)] * 60)) == 503
        server.terminate()
        assert server.wait(60) in (0, -signal.SIGTERM)
        assert "Traceback" not in server.stderr.read()


def test_an_upload_that_stalls_or_trickles_is_timed_out_and_frees_its_share(serving):
    with serving(onnx_file(), "--timeout", "0.3") as server:
        for _ in range(4):
            with start_upload(server.url, 99 * MB, bytes(MB)) as upload:
                response = upload.getresponse()
                assert response.status == 408
                assert "stalled for 0.3 s" in json.load(response)["detail"]
        with start_upload(server.url, 1_000) as upload:
            upload.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not select.select([upload.sock], [], [], 0.05)[0]:
                upload.send(b"x")
            assert upload.sock.recv(12) == b"HTTP/1.1 408"


def test_a_batch_is_answered_no_faster_than_it_is_read_and_given_up_on_a_stall():
    classifier, decoded = Classifier(onnx_file()), []
    predict = classifier.predict
    classifier.predict = lambda picture: decoded.append(picture) or predict(picture)
    form = httpx.Request("POST", "http://localhost/", files=[("files", RING)] * 20)
    messages = [{"type": "http.request", "body": form.read()}]
    headers = [(name.lower(), value) for name, value in form.headers.raw]
    scope = {"type": "http", "method": "POST", "path": "/predict/batch", "query_string": b"", "headers": headers}

    async def receive():
        return messages.pop() if messages else await anyio.sleep_forever()

    async def never_read(message):
        if message.get("body"):
            await anyio.sleep_forever()

    async def scenario():
        with anyio.fail_after(60):
            await create_app(classifier, timeout=0.2)(scope, receive, never_read)

    anyio.run(scenario)
    assert len(decoded) == 1
