"""The HTML report, in a real browser at a phone's width."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import edgecnn
from edgecnn.metrics.scores import score
from edgecnn.models.runs import Run
from specimens import ROOT, predictions_of

STORED = ROOT / "tests/formats/v1"


@pytest.fixture
def show(browser, tmp_path):
    with browser.new_page(viewport={"width": 360, "height": 700}) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))

        def show(*result):
            edgecnn.write_report(path := tmp_path / "report.html", *result)
            page.goto(path.as_uri())
            assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.locator("script, b").count() == 0
            return page

        yield show


def test_the_report_opens_with_the_verdict_and_the_file_to_ship(show):
    result = edgecnn.check_parity(STORED / "model.onnx", reference=STORED / "parity/reference.npz", max_drop="5%")
    result = replace(result, exports=(replace(result.exports[0], path=Path("<b>model.onnx")),))
    page = show(result, Run.open(STORED))
    assert page.inner_text("h1") == "Parity: pass"
    assert page.inner_text("header li") == "<b>model.onnx"
    assert {"Drop in accuracy", "Training", "Confusion matrix", "Changed answers"} < set(
        page.locator("h2").all_inner_texts()
    )
    assert sum(map(int, page.locator(".matrix td:not(:empty)").all_inner_texts())) == result.exports[0].images


@pytest.mark.parametrize("classes", [2, 200])
def test_few_or_many_classes_fit_and_their_labels_stay_text(show, classes):
    labels = tuple(f"<script>{number}</script><b>{'long' * 20}" for number in range(classes))
    truth = np.arange(1_000) % classes
    given = np.where(np.arange(1_000) < 100, (truth + 1) % classes, truth)
    page = show(score(predictions_of(np.eye(classes)[given], truth, labels)))
    assert page.inner_text("h1") == "Accuracy: 90.00%"
    assert labels[0] in page.inner_text("body")
