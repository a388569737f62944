import itertools
import json
import os
import pickle
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgecnn_runtime import Classifier, ModelFileError, PictureError
from runtime.shape_models import SHAPES, bare_onnx, draw, expected_probabilities, noise, onnx_file, tflite_file


def run_python(script, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_run_gives_the_models_probabilities(shapes_file):
    classifier = Classifier(shapes_file)
    np.testing.assert_allclose(classifier.run(noise(5)), expected_probabilities(noise(5)), atol=1e-5)
    np.testing.assert_allclose(
        classifier.run(noise(4)[::2, ::-1]), expected_probabilities(noise(4)[::2, ::-1]), atol=1e-5
    )
    assert classifier.run(noise(0)).shape == (0, 3)


@pytest.mark.parametrize("batch", [noise(1)[0], noise(1).astype(np.float32), noise(1)[..., 0], [1, 2]])
def test_run_refuses_anything_but_the_models_input(batch):
    with pytest.raises(PictureError, match=r"uint8 array of shape \(N, 28, 28, 1\)"):
        Classifier(onnx_file()).run(batch)


def test_predict_names_and_ranks_the_labels(shapes_file):
    prediction = Classifier(shapes_file).predict(draw("cross"))
    assert prediction.label == "cross"
    assert prediction.top(2)[0] == ("cross", prediction.confidence)
    assert list(prediction.probabilities.values()) == pytest.approx(
        expected_probabilities(prediction.model_input[None])[0], abs=1e-5
    )


def test_a_blank_picture_has_no_label_unless_the_model_takes_ordinary_pictures():
    black = Image.new("L", (40, 40))
    prediction = Classifier(onnx_file()).predict(black)
    assert (prediction.label, prediction.confidence, prediction.top(3)) == (None, 0.0, [])
    assert Classifier(onnx_file(preprocessing="resize")).predict(black).confidence == pytest.approx(1 / 3)


def test_a_photo_file_tells_blank_paper_from_a_digit():
    examples = Path(__file__).parents[2] / "examples/mnist"
    pictures = [Image.new("L", (90, 60), 200), Image.new("RGB", (300, 300)), examples / "seven.jpg"]
    answers = Classifier(examples / "model.photo.tflite").predict_many(pictures)
    assert [answer.label for answer in answers] == [None, None, "7"]


FAULTS_IN_TEN_FRAMES = """
import resource, sys, numpy as np
from edgecnn_runtime.preprocessing import prepare
frame, faults = np.ones((1080, 1920, 3), np.uint8), []
for _ in range(15):
    prepare(frame, (192, 192, 3), "resize")
    faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
print(faults[-1] - faults[4])
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="this is about glibc's allocator")
def test_a_stream_of_frames_reuses_its_memory():
    assert int(run_python(FAULTS_IN_TEN_FRAMES).stdout) < 1_500  # The pages of one frame.


@pytest.mark.parametrize("workers", [1, 3])
def test_predict_many_keeps_order_on_an_endless_stream(workers):
    answers = Classifier(onnx_file()).predict_many(map(draw, itertools.cycle(SHAPES)), workers)
    assert tuple(answer.label for answer in itertools.islice(answers, 21)) == SHAPES * 7


def test_predict_many_refuses_a_single_path():
    with pytest.raises(PictureError, match="use predict"):
        Classifier(onnx_file()).predict_many("seven.png")


def test_a_pickle_carries_the_model(shapes_file):
    pickled = pickle.dumps(Classifier(shapes_file))
    shapes_file.unlink()
    assert pickle.loads(pickled).predict(draw("zed")).label == "zed"


def test_every_flipped_byte_and_every_cut_is_refused(shapes_file):
    content = shapes_file.read_bytes()
    for place in range(0, len(content), 37):
        flipped = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        for damaged in (flipped, content[:place]):
            with pytest.raises(ModelFileError):
                Classifier(damaged)


def test_unusable_files_are_refused_with_their_cause(tmp_path):
    for model, cause in [
        (tmp_path / "absent.onnx", "No such file"),
        (tmp_path, "Is a directory"),
        (bare_onnx().SerializeToString(), "an ONNX file from another tool.*Run `edgecnn export`"),
        (tflite_file().partition(b'{"edgecnn')[0], "a TFLite file from another tool"),
        (onnx_file().partition(b'{"edgecnn')[0], "cut short"),
        (b"PK a Keras file, say", "is not an .onnx or .tflite file"),
        (onnx_file().replace(b'"edgecnn_card":2', b'"edgecnn_card":9'), "Upgrade edgecnn"),
    ]:
        with pytest.raises(ModelFileError, match=cause):
            Classifier(model)


def test_eight_threads_match_serial_answers(shapes_file):
    classifier, batches = Classifier(shapes_file), noise(2000)[:, None]
    with ThreadPoolExecutor(8) as pool:
        shared = list(pool.map(classifier.run, batches))
    np.testing.assert_array_equal(shared, [classifier.run(batch) for batch in batches])


FORK = """
import os, sys, numpy as np
from edgecnn_runtime import Classifier
classifier = Classifier(sys.argv[1], threads=int(sys.argv[2]))
batch = np.random.default_rng(0).integers(0, 256, (500, 28, 28, 1), np.uint8)
before = classifier.run(batch)
for uses_it in (True, False):
    if os.fork() == 0:
        sys.exit(int(uses_it and not np.array_equal(classifier.run(batch), before)))
    print(os.wait()[1])
print(np.array_equal(classifier.run(batch), before))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.parametrize("threads", ["1", "2"])
def test_forked_workers_answer_alike_and_exit_cleanly(shapes_file, threads):
    result = run_python("import sys; sys.stdout.reconfigure(line_buffering=True)" + FORK, shapes_file, threads)
    assert result.stdout.split() == ["0", "0", "True"], result.stderr


EMBED = """
import json, os, sys, numpy as np
from edgecnn_runtime import Classifier
Classifier(sys.argv[1]).predict(np.eye(30))
heavy = {"ai_edge_litert", "keras", "onnx", "onnxruntime", "rich", "tensorflow", "typer"}
print(json.dumps([sorted(heavy & set(sys.modules)), os.environ.get("ORT_DISABLE_TELEMETRY")]))
"""


def test_embedding_prints_nothing_and_loads_one_backend_without_telemetry(shapes_file):
    result = run_python(EMBED, shapes_file)
    assert result.stderr == ""
    expected = {".onnx": [["onnxruntime"], "1"], ".tflite": [["ai_edge_litert"], None]}
    assert json.loads(result.stdout) == expected[shapes_file.suffix]


def test_the_card_the_errors_and_the_commands_import_without_numpy_or_pillow():
    modules = "edgecnn_runtime.card, edgecnn_runtime.errors, edgecnn.cli.predict, edgecnn.cli.serve"
    result = run_python(f"import sys, {modules}; print({{'numpy', 'PIL', 'fastapi'}} & set(sys.modules))")
    assert result.stdout.strip() == "set()", result.stderr
