"""The HTML report, in a real browser: at a phone's width, and printed."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

import edgecnn
from edgecnn.metrics.scores import score
from edgecnn.models.model_files import ModelFile
from edgecnn.models.runs import Run
from edgecnn.parity.reference import Reference
from edgecnn.parity.results import ParityResult
from edgecnn.parity.verdict import check_file
from edgecnn_converters.conventions import RAW_PIXELS
from edgecnn_converters.io_spec import IOSpec
from edgecnn_runtime import Classifier
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.precision import INT8
from specimens import ROOT, predictions_of

STORED = ROOT / "tests/formats/v1"
ANIMALS = ("cat", "dog", "fox", "owl")
TRUTH = np.arange(2_000) % 4
A4_TEXT_WIDTH = 718


@dataclass(frozen=True, eq=False, kw_only=True)
class Planted(ModelFile):
    outputs: np.ndarray

    def predict(self, images):
        return self.outputs

    def raw_input(self, images):
        return images


def answering(given, confidence=0.97, classes=4):
    return np.where(np.eye(classes, dtype=bool)[given], confidence, (1 - confidence) / (classes - 1)).astype(np.float32)


def judged(outputs, truth=TRUTH):
    """Files with these outputs, by name, against an original that is always right."""
    original = predictions_of(answering(TRUTH), truth, ANIMALS)
    card = ModelCard(ANIMALS, (2, 2, 1))
    reference = Reference(card=card, convention=RAW_PIXELS, preprocessing=None, noise_floor=5, tensor=original)
    io = IOSpec(card.input_shape, card.input_shape, False, 4, "probabilities")
    files = (
        Planted(name=name, io=io, labels=ANIMALS, content=b"", provider="cpu", precision=INT8, card=card, outputs=given)
        for name, given in outputs.items()
    )
    return ParityResult(tuple(check_file(file, reference, 0.005) for file in files), 0.005)


def with_mistakes(labels, images=2_000):
    """The first tenth of the pictures get the next class's label."""
    truth = np.arange(images) % len(labels)
    given = np.where(np.arange(images) < images // 10, (truth + 1) % len(labels), truth)
    return score(predictions_of(answering(given, classes=len(labels)), truth, labels))


def rows(page, table):
    return [row.split("\t") for row in page.locator(f"{table} tr").all_inner_texts()[1:]]


def what_overflows(page):
    """Elements that reach past the page's edge, where a phone or a printer would cut them off."""
    return page.evaluate(
        """[...document.querySelectorAll('body *')]
        .filter(element => element.getBoundingClientRect().right > innerWidth).map(element => element.outerHTML)"""
    )


@pytest.fixture
def show(browser, tmp_path):
    with browser.new_page(viewport={"width": 375, "height": 553}) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))

        def show(*result):
            edgecnn.write_report(path := tmp_path / "report.html", *result)
            page.goto(path.as_uri())
            assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
            assert what_overflows(page) == []
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.locator("script, b").count() == 0
            return page

        yield show


@pytest.fixture(scope="module")
def four_files(digit_exports):
    files = [digit_exports / f"model{kind}.{format}" for format in ("tflite", "onnx") for kind in ("", ".photo")]
    return edgecnn.check_parity(files, reference=digit_exports / "parity/reference.npz")


def test_the_report_opens_with_the_verdict_and_the_file_to_ship(show):
    result = edgecnn.check_parity(STORED / "model.onnx", reference=STORED / "parity/reference.npz", max_drop="5%")
    result = replace(result, exports=(replace(result.exports[0], path=Path("<b>model.onnx")),))
    page = show(result, Run.open(STORED))
    assert page.inner_text("h1") == "Parity: pass"
    assert page.inner_text(".box.pass dt") == "<b>model.onnx"
    assert {"Ready to ship", "What each file lost", "Training"} < set(page.locator("h2").all_inner_texts())
    assert sum(map(int, page.locator(".matrix td:not(:empty)").all_inner_texts())) == result.exports[0].images


def test_each_of_four_files_says_what_it_is_for(show, four_files):
    page = show(four_files)
    purposes = dict(zip(*(page.locator(f".box.pass {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))
    assert next(iter(purposes)) == "model.photo.tflite"
    assert "Android" in purposes["model.photo.tflite"]
    assert "microcontrollers" in purposes["model.tflite"]
    assert "apps on onnxruntime" in purposes["model.photo.onnx"]
    assert "edgecnn's runtime" in purposes["model.onnx"]


def test_the_report_names_its_data_and_its_date(show, four_files):
    page = show(four_files)
    assert "2,000 images from mnist-sample, for 10 classes" in page.inner_text("header")
    age = datetime.now(UTC) - datetime.fromisoformat(page.get_attribute("time", "datetime"))
    assert age.days == 0


def test_an_evaluation_names_its_model_and_its_data(show):
    page = show(edgecnn.evaluate(STORED / "model.onnx", "mnist-sample"))
    assert "model.onnx on 2,000 images from mnist-sample" in page.inner_text("header")


@pytest.mark.parametrize("differ", [True, False])
def test_two_accuracies_of_one_original_are_explained(show, four_files, differ):
    tensor, photo = four_files.exports[:2]
    photo = replace(photo, images=500, source_accuracy=tensor.source_accuracy - 0.01 * differ)
    text = show(replace(four_files, exports=(tensor, photo))).inner_text("body")
    assert ("For a photo file, 500 of the 2,000 images are made into RGB photos" in text) == differ


def test_beside_a_passing_file_it_is_the_failing_ones_classes_that_are_shown(show):
    page = show(judged({"good.onnx": answering(TRUTH), "bad.onnx": answering(np.where(TRUTH == 2, 1, TRUTH))}))
    assert page.inner_text("h1") == "Parity: fail"
    assert page.locator(".box.fail :is(h2, dt)").all_inner_texts() == ["Do not ship", "bad.onnx"]
    assert page.locator(".box.pass :is(h2, dt)").all_inner_texts() == ["Ready to ship", "good.onnx"]
    assert page.inner_text(".confusion h2") == "Confusion matrix of bad.onnx"
    assert rows(page, ".matrix")[2] == ["fox", "", "500", "", ""]
    assert rows(page, ".weakest") == [["fox", "500", "0.0%", "dog (500 of them)"]]
    assert rows(page, ".file.fail .suffered") == [["fox", "500", "500", "0"]]
    assert page.locator(".mistakes figure").count() > 0


def test_a_file_that_fails_on_distance_shows_no_bar_inside_the_budget(show):
    result = judged({"good.onnx": answering(TRUTH), "timid.onnx": answering(TRUTH, confidence=0.5)})
    assert (result.exports[1].evidence, result.exports[1].lost) == ("distance", 0)
    page = show(result)
    assert (page.locator(".file.pass .drop").count(), page.locator(".file.fail .drop").count()) == (1, 0)
    assert "The mean confidence fell from 0.97 to 0.50" in page.inner_text(".box.fail")


def test_outputs_that_are_not_finite_still_give_a_report(show):
    assert "NaN" in show(judged({"nan.onnx": answering(TRUTH) * np.nan})).inner_text(".box.fail")


def test_a_mistake_names_its_picture_and_says_which_label_is_which(show):
    caption = show(with_mistakes(ANIMALS)).inner_text(".mistakes figcaption")
    assert caption.splitlines() == ["Label: cat", "Answer: dog", "Confidence: 97%", "image 0"]


def test_a_blank_picture_is_a_miss_and_no_answer(show):
    predictions = replace(predictions_of(answering(TRUTH), TRUTH, ANIMALS), blank=np.arange(2_000) == 0)
    page = show(score(predictions))
    assert rows(page, ".matrix")[0] == ["cat", "499", "", "", ""]
    assert rows(page, ".weakest") == [["cat", "500", "99.8%", "a blank picture"]]


def test_what_is_kept_is_shown_as_the_threshold_moves_with_the_models_own_marked(show):
    # A tenth of the pictures get 0.4 and are wrong, a tenth get 0.8, and the rest 0.95.
    place = np.arange(2_000)[:, None]
    outputs = np.select(
        [place < 200, place < 400], [answering((TRUTH + 1) % 4, 0.4), answering(TRUTH, 0.8)], answering(TRUTH, 0.95)
    )
    page = show(score(replace(predictions_of(outputs, TRUTH, ANIMALS), unsure_below=0.625)))
    assert rows(page, ".coverage") == [
        ["0", "100.00%", "90.00%"],
        ["0.5", "90.00%", "100.00%"],
        ["0.625 (this model's)", "90.00%", "100.00%"],
        ["0.7", "90.00%", "100.00%"],
        ["0.9", "80.00%", "100.00%"],
        ["0.99", "0.00%", "-"],
    ]
    assert [mark.get_attribute("x1") for mark in page.locator(".unsure .mark").all()] == ["62.5%"] * 2
    kept = dict(point.split(",") for point in page.get_attribute(".unsure polyline", "points").split())
    assert [float(kept[x]) for x in ("30.0", "60.0", "90.0", "99.0")] == [0, 10, 20, 100]


def test_the_threshold_in_a_parity_report_is_that_of_the_files_card(show, four_files):
    threshold = Classifier(four_files.exports[0].path).card.unsure_below
    assert show(four_files).locator(".coverage .own td").first.inner_text() == f"{threshold:g} (this model's)"


def test_pictures_without_labels_give_a_report_without_accuracies(show):
    page = show(judged({"model.onnx": answering(np.where(np.arange(2_000) == 0, 1, TRUTH))}, truth=None))
    assert "It changed 1 of the original's 2,000 answers" in page.inner_text(".box")
    assert page.inner_text(".file figcaption").splitlines() == ["Original: cat", "File: dog", "image 0"]
    assert rows(page, ".coverage")[0] == ["0", "100.00%"]


@pytest.mark.parametrize("classes", [2, 10, 20, 200])
def test_few_or_many_classes_fit_whole_and_their_labels_stay_text(show, classes):
    labels = tuple(f"<script>{number}</script><b>{'long' * 20}" for number in range(classes))
    page = show(with_mistakes(labels, 20_000))
    assert page.inner_text("h1") == "Accuracy: 90.00%"
    assert labels[0] in page.inner_text("body")
    assert not page.evaluate("[...document.querySelectorAll('td')].some(td => td.scrollWidth > td.clientWidth + 1)")


def test_in_print_every_column_shows_and_each_caption_stays_with_its_picture(show, four_files, digit_run):
    page = show(replace(four_files, exports=tuple(replace(c, latency=1e-3) for c in four_files.exports)), digit_run)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1_000})
    assert what_overflows(page) == []
    assert page.locator(".files th").last.inner_text() == "Verdict"
    assert page.is_visible(".files th:last-child")
    # Chromium breaks columns as it breaks pages, and a script can see where.
    count_broken = """height => {
        document.body.style.cssText = `height: ${height}px; columns: 1 ${innerWidth}px; column-fill: auto`;
        return [...document.querySelectorAll('figure')].filter(figure => figure.getClientRects().length > 1).length;
    }"""
    assert [page.evaluate(count_broken, height) for height in range(900, 1_100, 10)] == [0] * 20
