"""From a picture to an answer: the runtime against a careful OpenCV script, for both formats, on one core. For Linux.

pip install opencv-python-headless
python benchmarks/predict_speed.py PHOTO_FOLDER DIGIT_FOLDER

Each folder holds what `edgecnn export` wrote. The script crops if the model does, scales with INTER_AREA, decodes a
JPEG as small as the model allows, and calls the same file in plain onnxruntime or LiteRT.
Contenders take turns. A time is the median of their turns in CPU time, which leaves out any wait for the core.
"""

import argparse
import http.client
import io
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from edgecnn.data import open_data
from edgecnn_runtime import Classifier
from edgecnn_runtime.backends.onnx import import_onnxruntime

FRAMES = [(640, 480), (1280, 720), (1920, 1080), (3840, 2160), (4032, 3024)]
JPEGS = [(640, 480), (1280, 720), (1920, 1080), (4032, 3024)]
SMALL_JPEGS = [(320, 240), (299, 224)]
REDUCED = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}
ROUNDS, CALLS_A_TURN = 9, 3
EDGECNN = Path(sys.executable).with_name("edgecnn")

# Both a module for this process and, with a model and a picture as arguments, the program whose start is timed.
SCRIPT = """
import sys
import cv2

def load(path):
    if path.endswith(".onnx"):
        import onnxruntime
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return lambda batch: session.run(None, {"image": batch})[0], session.get_inputs()[0].shape[1:]
    from ai_edge_litert.interpreter import Interpreter
    interpreter = Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    given, answered = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    def run(batch):
        interpreter.set_tensor(given["index"], batch)
        interpreter.invoke()
        return interpreter.get_tensor(answered["index"])
    return run, given["shape"][1:].tolist()

def answer(run, shape, frame, crop=False, bgr=False):
    height, width, channels = shape
    if crop:
        factor = min(frame.shape[0] / height, frame.shape[1] / width)
        rows, columns = round(height * factor), round(width * factor)
        top, left = (frame.shape[0] - rows) // 2, (frame.shape[1] - columns) // 2
        frame = frame[top : top + rows, left : left + columns]
    pixels = cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)
    if channels == 1:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY if bgr else cv2.COLOR_RGB2GRAY)
    elif bgr:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    return run(pixels.reshape(1, *shape)).argmax()

if __name__ == "__main__":
    print(answer(*load(sys.argv[1]), cv2.imread(sys.argv[2]), bgr=True))
"""
exec(SCRIPT, script := {"__name__": "script"})


def photo(width: int, height: int) -> np.ndarray:
    """Detail at every scale, so that its JPEG takes about as many bytes as a camera's."""
    random, levels = np.random.default_rng(0), np.full((height, width, 3), 128, np.float32)
    for cell, strength, channels in ((200, 40, 3), (40, 20, 3), (8, 10, 1), (2, 4, 1)):
        blotches = random.standard_normal((height // cell + 2, width // cell + 2, channels), np.float32) * strength
        levels += np.atleast_3d(cv2.resize(blotches, (width, height), interpolation=cv2.INTER_CUBIC))
    return levels.clip(0, 255).astype(np.uint8)


def jpeg(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def milliseconds(*calls: Callable[[], object], repeats: int = CALLS_A_TURN) -> np.ndarray:
    def turn(call: Callable[[], object]) -> float:
        call()  # Takes the caches back from the last contender.
        start = time.thread_time()
        for _ in range(repeats):
            call()
        return (time.thread_time() - start) / repeats * 1000

    return np.median([[turn(call) for call in calls] for _ in range(ROUNDS)], axis=0)


def bare_model(file: Path) -> Callable[[], object]:
    run, shape = script["load"](str(file))
    return partial(run, np.full((1, *shape), 100, np.uint8))


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def contenders(files: list[Path]) -> Iterator[tuple[str, Classifier, Callable[..., object], Callable[[], object]]]:
    """Each file both ways that a photo model may frame a picture: a name, ours, the script, and the bare model."""
    for file in files:
        for method in ("crop", "resize"):
            classifier = Classifier(file)
            classifier.card = replace(classifier.card, preprocessing=method)
            theirs = partial(script["answer"], *script["load"](str(file)), crop=method == "crop")
            yield f"{file.suffix[1:]}, {method}", classifier, theirs, bare_model(file)


def time_frames(files: list[Path], photos: dict[tuple[int, int], np.ndarray]) -> None:
    heading("Frames", "Size", "Model, ms", "predict adds, ms: RGB; BGR", "Script adds, ms", "Speed-up: RGB; BGR")
    for name, classifier, theirs, model in contenders(files):
        for size in FRAMES:
            calls = (partial(call, photos[size], bgr=bgr) for call in (classifier.predict, theirs) for bgr in (0, 1))
            bare, rgb, bgr, their_rgb, their_bgr = milliseconds(model, *calls)
            added, ratios = f"{rgb - bare:.2f}; {bgr - bare:.2f}", f"{their_rgb / rgb:.2f}x; {their_bgr / bgr:.2f}x"
            row(name, "{}x{}".format(*size), f"{bare:.2f}", added, f"{their_rgb - bare:.2f}", ratios)


def time_jpegs(files: list[Path], photos: dict[tuple[int, int], np.ndarray]) -> None:
    heading("JPEGs", "Size", "predict, ms", "Script, ms", "Its decoder, ms", "Speed-up", "If scaling took no time")
    contents = {size: jpeg(photos[size]) for size in JPEGS}
    for name, classifier, theirs, model in contenders(files):
        for size, content in contents.items():
            most = min(size) / max(classifier.card.input_shape)
            flag = next((flag for factor, flag in REDUCED.items() if factor <= most), cv2.IMREAD_COLOR)
            decode = partial(cv2.imdecode, np.frombuffer(content, np.uint8), flag)
            ours, peer, decoder, bare = milliseconds(
                partial(classifier.predict, content),
                lambda theirs=theirs, decode=decode: theirs(decode(), bgr=True),
                decode,
                model,
            )
            times = (f"{value:.2f}" for value in (ours, peer, decoder))
            described = "{}x{}, {:,} kB".format(*size, len(content) // 1000)
            row(name, described, *times, f"{peer / ours:.2f}x", f"{peer / (decoder + bare):.2f}x")


def time_digits(files: list[Path]) -> None:
    heading("A 28x28 digit through ink", "predict, us", "The bare file, us", "run, us")
    digits = open_data("mnist-sample").test.pixels((28, 28, 1))[:40]
    for file in files:
        classifier = Classifier(file)
        calls = bare_model(file), partial(classifier.run, np.full((1, *classifier.card.input_shape), 100, np.uint8))
        (ours,) = milliseconds(lambda classifier=classifier: list(classifier.predict_many(digits)), repeats=1)
        row(
            file.name,
            f"{ours / len(digits) * 1000:.0f}",
            *(f"{t * 1000:.0f}" for t in milliseconds(*calls, repeats=40)),
        )


@contextmanager
def serving(file: Path) -> Iterator[tuple[http.client.HTTPConnection, Callable[[], float]]]:
    """A connection to `edgecnn serve`, and a clock of the server's CPU time."""
    with subprocess.Popen([EDGECNN, "serve", file, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            address = (re.search(r"http://([^/]+)", line := server.stderr.readline()) or sys.exit(line))[1]
            threads = Path(f"/proc/{server.pid}/task")
            with closing(http.client.HTTPConnection(address)) as connection:
                yield connection, lambda: sum(int(f.read_text().split()[0]) for f in threads.glob("*/schedstat")) / 1e9
        finally:
            server.kill()


def post(connection: http.client.HTTPConnection, content: bytes) -> None:
    connection.request("POST", "/predict", content)
    response = connection.getresponse()
    assert b'"label"' in response.read(), response.status


def time_server(files: list[Path], requests: int = 30) -> None:
    heading("edgecnn serve", "JPEG", "Start to first answer, s", "Requests a second", "Of the bare model's rate")
    for file in files:
        model = bare_model(file)
        with serving(file) as (connection, clock):
            post(connection, jpeg(photo(*SMALL_JPEGS[0])))
            started = clock()
            for size in SMALL_JPEGS:
                content, turns = jpeg(photo(*size)), []
                for _ in range(ROUNDS):
                    before = clock()
                    for _ in range(requests):
                        post(connection, content)
                    turns.append(((clock() - before) / requests, milliseconds(model, repeats=1)[0] / 1000))
                served, bare = np.median(turns, axis=0)
                row(file.name, "{}x{}".format(*size), f"{started:.2f}", f"{1 / served:.0f}", f"{bare / served:.0%}")


def seconds_to_run(*command: str | Path) -> float:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime


def time_starts(files: list[Path], picture: Path) -> None:
    heading("Start to first answer, s", "Script", "Classifier", "edgecnn predict")
    ours = "import sys, edgecnn_runtime; print(edgecnn_runtime.Classifier(sys.argv[1]).predict(sys.argv[2]).label)"
    programs = (sys.executable, "-c", SCRIPT), (sys.executable, "-c", ours), (EDGECNN, "predict")
    for file in files:
        turns = [[seconds_to_run(*program, file, picture) for program in programs] for _ in range(5)]
        row(file.name, *(f"{seconds:.2f}" for seconds in np.median(turns, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photo_folder", type=Path)
    parser.add_argument("digit_folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=(parts := ["frames", "jpegs", "digits", "starts", "serve"]))
    arguments = parser.parse_args()
    parts, files = arguments.only or parts, [arguments.photo_folder / name for name in ("model.onnx", "model.tflite")]
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    cv2.setNumThreads(1)
    import_onnxruntime()  # Turns its telemetry off, for the script too.
    photos = {size: photo(*size) for size in FRAMES}
    if "frames" in parts:
        time_frames(files, photos)
    if "jpegs" in parts:
        time_jpegs(files, photos)
    if "digits" in parts:
        time_digits([file for end in ("onnx", "tflite") for file in sorted(arguments.digit_folder.glob(f"*.{end}"))])
    with tempfile.TemporaryDirectory() as scratch:
        # After their first turn, programs start from cached bytecode, as installed ones do.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=scratch)
        (picture := Path(scratch, "photo.jpg")).write_bytes(jpeg(photos[640, 480]))
        if "starts" in parts:
            time_starts(files, picture)
        if "serve" in parts:
            with serving(files[0]) as (connection, _):
                post(connection, picture.read_bytes())
            time_server(files)


if __name__ == "__main__":
    main()
