import base64
import io

import pytest
from fastapi.testclient import TestClient
from PIL import Image

from edgecnn.serving.app import create_app
from edgecnn_runtime import Classifier
from runtime.shape_models import SHAPES, draw, encode, onnx_file

RING = encode(draw("ring"))


@pytest.fixture(scope="module")
def client():
    with TestClient(create_app(Classifier(onnx_file()), max_body_mb=1)) as client:
        yield client


@pytest.mark.parametrize(
    "request_",
    [
        {"content": RING},
        {"content": RING, "headers": {"content-type": "application/x-www-form-urlencoded"}},  # As curl sends it.
        {"files": {"any_name": ("ring.png", RING)}},
    ],
)
def test_a_picture_is_taken_as_the_body_or_from_a_form(client, request_):
    answer = client.post("/predict?top_k=2", **request_).json()
    assert (answer["label"], len(answer["top"])) == ("ring", 2)
    assert answer["confidence"] == Classifier(onnx_file()).predict(RING).confidence


def test_a_batch_answers_in_order_past_bad_and_blank_pictures(client):
    files = {"a": RING, "b": b"nonsense", "c": encode(Image.new("L", (9, 9))), "d": encode(draw("zed"))}
    answers = client.post("/predict/batch", files=[("files", file) for file in files.items()]).json()
    assert [answer["input"] for answer in answers] == list(files)
    assert [answer.get("label", "error") for answer in answers] == ["ring", "error", None, "zed"]


@pytest.mark.parametrize(("margin", "unsure"), [(-0.001, False), (0.001, True)])
def test_an_answer_below_the_cards_threshold_is_unsure_and_keeps_its_label(margin, unsure):
    threshold = Classifier(onnx_file()).predict(RING).confidence + margin
    with TestClient(create_app(Classifier(onnx_file(unsure_below=threshold)))) as client:
        assert client.get("/health").json()["unsure_below"] == threshold
        (in_a_batch,) = client.post("/predict/batch", files={"files": RING}).json()
        for answer in (client.post("/predict", content=RING).json(), in_a_batch):
            assert (answer["label"], answer["unsure"]) == ("ring", unsure)


def test_show_returns_what_the_model_saw(client):
    seen = client.post("/predict?show=true", content=RING).json()["seen"]
    image = Image.open(io.BytesIO(base64.b64decode(seen.removeprefix("data:image/png;base64,"))))
    assert image.tobytes() == Classifier(onnx_file()).predict(RING).model_input.tobytes()


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({}, 400, "is empty"),
        ({"json": {"path": "ring.png"}}, 400, "known format"),
        ({"content": RING[:100]}, 400, "cut short"),
        ({"files": {"file": (None, "text")}}, 400, "no file"),
        ({"files": [("file", RING), ("file", RING)]}, 400, "/predict/batch"),
        ({"files": [("file", b"x")] * 1001}, 400, "1000"),
        ({"content": b"x", "headers": {"content-type": "multipart/form-data"}}, 400, "boundary"),
        ({"content": b"nonsense", "headers": {"content-type": "multipart/form-data; boundary=b"}}, 400, "multipart"),
        ({"content": RING, "params": {"top_k": 0}}, 422, "top_k"),
        ({"content": bytes(1_000_001)}, 413, "over 1 MB"),
        ({"content": iter([bytes(600_000)] * 2)}, 413, "over 1 MB"),
        ({"files": {"file": bytes(1_000_001)}}, 413, "over 1 MB"),
    ],
)
def test_bad_requests_get_a_4xx_with_the_reason(client, request_, status, cause):
    response = client.post("/predict", **request_)
    assert response.status_code == status
    assert cause in str(response.json()["detail"])


def test_health_says_what_is_served(client):
    health = client.get("/health").json()
    assert (health["status"], health["provider"], health["labels"]) == ("ok", "cpu", list(SHAPES))


def test_openapi_describes_the_uploads(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/predict", "/predict/batch", "/health"}
    assert "multipart/form-data" in paths["/predict"]["post"]["requestBody"]["content"]
