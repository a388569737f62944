"""The HTML report, in a real browser: at a phone's width, and printed."""

import hashlib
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
from edgecnn_converters.summary import Footprint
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


def judged(outputs, truth=TRUTH, original=TRUTH):
    """Files with these outputs, by name, against an original with these answers."""
    original = predictions_of(answering(original), truth, ANIMALS)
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


def words_broken(page):
    """The words that start on one line and end on the next."""
    return page.evaluate(
        """() => {
        const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
        for (let node; (node = walker.nextNode()); ) {
            for (const word of node.data.matchAll(/[A-Za-z]{2,}/g)) {
                const range = new Range();
                range.setStart(node, word.index);
                range.setEnd(node, word.index + word[0].length);
                if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(word[0]);
            }
        }
        return broken;
    }"""
    )


@pytest.fixture
def show(browser, tmp_path):
    with browser.new_page(viewport={"width": 375, "height": 553}) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))

        def show(*result):
            edgecnn.write_report(path := tmp_path / "report.html", *result)
            requests.clear()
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
    assert {"Ready to ship", "Each file against the original", "Training"} < set(page.locator("h2").all_inner_texts())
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
    assert "2,000 images from mnist-sample, in 10 classes" in page.inner_text("header")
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
    assert ("For model.photo.*, 500 of the 2,000 images are turned into RGB pictures" in text) == differ


def test_beside_a_passing_file_it_is_the_failing_ones_classes_that_are_shown(show):
    page = show(judged({"good.onnx": answering(TRUTH), "bad.onnx": answering(np.where(TRUTH == 2, 1, TRUTH))}))
    assert page.inner_text("h1") == "Parity: fail"
    assert page.locator(".box.fail :is(h2, dt)").all_inner_texts() == ["Do not ship", "bad.onnx"]
    assert page.locator(".box.pass :is(h2, dt)").all_inner_texts() == ["Ready to ship", "good.onnx"]
    assert page.inner_text(".confusion h2") == "Confusion matrix of bad.onnx"
    assert rows(page, ".matrix")[2] == ["fox", "", "500", "", ""]
    assert rows(page, ".weakest") == [["fox", "500", "0.0%"]]
    assert rows(page, ".pairs") == [["fox taken for dog", "500 of 500"]]
    assert rows(page, ".file.fail .suffered") == [["fox", "500", "500", "0"]]
    assert page.locator(".mistakes figure").count() > 0


def test_every_file_shows_its_changed_answers_though_only_one_was_timed(show):
    result = judged({"good.onnx": answering(TRUTH), "bad.onnx": answering(np.where(TRUTH == 2, 1, TRUTH))})
    page = show(replace(result, exports=(replace(result.exports[0], latency=1e-3), result.exports[1])))
    assert page.locator("[data-column=Changed]").all_inner_texts() == ["0 of 2,000", "500 of 2,000"]
    assert page.locator("[data-column=Latency]:visible").count() == 1


def test_a_failing_files_pictures_are_those_that_moved_most(show):
    given = answering(np.where(TRUTH == 2, 1, TRUTH), confidence=0.5)
    given[[1_002, 1_998]] = answering([1, 1], 0.8)[0], answering([1, 1], 0.99)[0]
    names = show(judged({"bad.onnx": given})).locator(".file figcaption small").all_inner_texts()
    assert names[:2] == ["image 1998", "image 1002"]


@pytest.mark.parametrize("option", ["source", "reference"])
def test_a_parity_report_names_the_files_and_the_original_that_it_judged(show, option):
    file, original = (
        STORED / "model.onnx",
        STORED / {"source": "model.keras", "reference": "parity/reference.npz"}[option],
    )
    page = show(edgecnn.check_parity(file, **{option: original}, data="mnist-sample" if option == "source" else None))
    assert str(original) in page.inner_text("header")
    assert f"{file} has the SHA-256 {hashlib.sha256(file.read_bytes()).hexdigest()}" in page.inner_text("footer")
    assert f"fingerprint is {Classifier(file).card.source}" in page.inner_text("footer")


def test_a_faithful_file_of_a_poor_model_is_not_ready_to_ship(show):
    given = np.minimum(TRUTH, 1)
    page = show(judged({"model.onnx": answering(given)}, original=given))
    assert page.inner_text("h1") == "Parity: pass, but the model is poor"
    assert "its accuracy is 50%. It gets no image right in 2 of the 4 classes." in page.inner_text(".poor")
    assert "Ready to ship" not in page.inner_text("body")
    assert show(score(predictions_of(answering(given), TRUTH, ANIMALS))).is_visible(".poor")


def test_a_file_for_tflite_micro_shows_what_it_costs_there(show):
    result = judged({"model.tflite": answering(TRUTH), "model.onnx": answering(TRUTH)})
    micro = replace(result.exports[0], footprint=Footprint(400_000, 150_000, 160_000, 170_000, 180_000, 13_000_000))
    figures = show(replace(result, exports=(micro, result.exports[1]))).locator(".footprint td + td").all_inner_texts()
    assert figures == ["400.0 kB", "150.0 kB", "160.0 kB", "170.0 kB", "180.0 kB", "13,000,000"]


def test_a_poor_file_of_a_good_model_is_not_blamed_on_the_model(show):
    assert show(judged({"bad.onnx": answering(np.minimum(TRUTH, 1))})).locator(".poor").count() == 0


def test_of_a_hundred_classes_the_confused_ones_are_named_in_full_with_their_pictures(show):
    labels = tuple(f"north_american_woodland_Pachycephalosaurus_{number}" for number in range(100))
    truth, turn = np.arange(2_000) % 100, np.arange(2_000) // 100
    # Class 70 is always taken for 71, with doubt. Classes 0 to 29 each have one confident mistake.
    given = np.select([truth == 70, (truth < 30) & (turn == 0)], [71, 99], truth)
    outputs = np.where((truth == 70)[:, None], answering(given, 0.4, 100), answering(given, 0.99, 100))
    page = show(score(predictions_of(outputs, truth, labels)))
    assert "It gets 50 of 2,000 images wrong." in page.inner_text("#mistakes")
    assert rows(page, ".pairs")[0] == [f"{labels[70]} taken for {labels[71]}", "20 of 20"]
    assert page.inner_text(".weak h4") == f"Class {labels[70]}: 20 of 20 wrong. These are the 6 most confident"
    assert page.inner_text(".weak small") == "image 70"
    assert page.inner_text(".mistakes h3") == "Other mistakes: the 12 most confident of 40"
    assert page.locator(".key li").all_inner_texts()[:2] == [labels[70], labels[71]]
    assert rows(page, ".matrix")[0][:3] == ["1", "", "20"]
    assert words_broken(page) == []


def test_on_a_phone_no_word_of_a_parity_report_is_broken(show, four_files):
    assert [word for word in words_broken(show(four_files)) if set(word) - set("abcdef")] == []  # But for checksums.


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
    assert caption.splitlines() == ["Label: cat", "Answer: dog", "Confidence: 97%", "image 24"]


def test_a_blank_picture_is_a_miss_and_no_answer(show):
    predictions = replace(predictions_of(answering(TRUTH), TRUTH, ANIMALS), blank=np.arange(2_000) == 0)
    page = show(score(predictions))
    assert rows(page, ".matrix")[0] == ["cat", "499", "", "", ""]
    assert rows(page, ".weakest") == [["cat", "500", "99.8%"]]
    assert "It gets 1 of 2,000 images wrong. That includes the blank pictures, 1 in all" in page.inner_text("#mistakes")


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


def test_in_print_every_column_shows_and_captions_and_headers_stay_with_what_they_name(show, four_files, digit_run):
    failing = judged({"bad.onnx": answering((TRUTH + 1) % 4)}).exports
    files = tuple(replace(check, latency=1e-3) for check in four_files.exports)
    page = show(replace(four_files, exports=(*failing, *files)), digit_run)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1_000})
    assert what_overflows(page) == []
    assert page.locator(".files th").last.inner_text() == "Verdict"
    assert page.is_visible(".files th:last-child")
    # Chromium breaks columns as it breaks pages, and a script can see where.
    count_broken = """height => {
        document.body.style.cssText = `height: ${height}px; columns: 1 ${innerWidth}px; column-fill: auto`;
        const all = selector => [...document.querySelectorAll(selector)], left = row => row.getClientRects()[0].left;
        const headersAlone = all('table').filter(({rows}) => left(rows[0]) != left(rows[1]));
        return all('figure').filter(figure => figure.getClientRects().length > 1).length + headersAlone.length;
    }"""
    assert [page.evaluate(count_broken, height) for height in range(500, 1_100, 10)] == [0] * 60
