"""The real Hugging Face client, against a hub of our own on localhost."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from safetensors.numpy import save

PINNED, LATER = "a" * 40, "b" * 40
RIGHT, OTHER = (save({"w": np.full(3, value)}) for value in (7, 8))
READ = f"""
from dataclasses import replace
from edgecnn.models.backbones import BACKBONES
from edgecnn.training.pretrained.weights import read_weights

known = dict(repository="our/net", revision="{PINNED}", sha256="{hashlib.sha256(RIGHT).hexdigest()}")
print(read_weights(replace(BACKBONES["mobilenet-v3-large"], **known), None)["w"][0])
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        revision = self.path.removeprefix("/our/net/resolve/").partition("/")[0]
        content = self.server.files.get(revision, b"")
        self.send_response(200 if content else self.server.refusal)
        self.send_header("Content-Length", len(content))
        if content:
            self.send_header("X-Repo-Commit", LATER if revision == "main" else revision)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def hub():
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.requests, server.refusal = {PINNED: RIGHT, "main": OTHER}, [], 404
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def read(hub, tmp_path):
    """The first weight, or the error. The client reads its settings once, so each call is a process."""

    def run(**settings):
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path), **settings}
        done = subprocess.run([sys.executable, "-c", READ], env=environment, capture_output=True, text=True)
        return (done.stdout or done.stderr).splitlines()[-1]

    return run


def test_the_pinned_revision_is_taken_though_main_has_moved_on(read):
    assert read() == "7"


@pytest.mark.parametrize("refusal", [403, 404])
def test_a_mirror_of_main_alone_serves_too(hub, read, refusal):
    hub.files, hub.refusal = {"main": RIGHT}, refusal
    assert read() == "7"


@pytest.mark.parametrize("revision", [PINNED, "main"])
def test_cached_weights_send_no_request(hub, read, tmp_path, revision):
    hub.files = {revision: RIGHT}
    read()
    hub.requests.clear()
    # In another home, where the client has not yet kept the answers to its own questions.
    assert read(HF_HOME=str(tmp_path / "other"), HF_HUB_CACHE=str(tmp_path / "hub")) == "7"
    assert hub.requests == []


@pytest.mark.parametrize("link", ["kept", "deleted", "a copy"])
def test_a_damaged_cache_is_repaired(read, tmp_path, link):
    read()
    (file,) = tmp_path.rglob("model.safetensors")
    file.resolve().write_bytes(RIGHT[:-1])
    if link != "kept":
        file.unlink()
    if link == "a copy":
        file.write_bytes(RIGHT[:-1])
    assert (read(), file.read_bytes()) == ("7", RIGHT)


def test_a_damaged_cache_without_a_network_names_the_ways_out(read, tmp_path):
    read()
    next(tmp_path.rglob("model.safetensors")).write_bytes(OTHER)
    error = read(HF_HUB_OFFLINE="1")
    assert "offline" in error and "--weights PATH" in error and "force_download" not in error


def test_other_weights_from_the_hub_are_refused(hub, read):
    hub.files = {"main": OTHER}
    assert "does not have the SHA-256" in read()
