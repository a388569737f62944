"""The runtime and the server under sustained load. Exits with 1 if a check fails.

python benchmarks/endurance.py MODEL_FILE
"""

import argparse
import http.client
import io
import json
import multiprocessing
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from edgecnn_runtime import Classifier

CALLS, LONG_RUN, REQUESTS, CLIENTS = 10_000, 200_000, 20_000, 32
Answer = tuple[str | None, float]

classifier: Classifier  # Global, so that forked workers inherit it and are not sent a pickle.


def scribble(seed: int) -> bytes:
    image, file = Image.new("L", (64, 64), 255), io.BytesIO()
    ImageDraw.Draw(image).line(np.random.default_rng(seed).integers(12, 52, 10).tolist(), 0, 4)
    image.save(file, "PNG")
    return file.getvalue()


PICTURES = [scribble(seed) for seed in range(101)]


def answer(number: int) -> Answer:
    prediction = classifier.predict(PICTURES[number % len(PICTURES)])
    return prediction.label, prediction.confidence


def report(name: str, passed: bool, detail: str) -> bool:
    print(f"{'ok' if passed else 'FAILED':<7}{name}: {detail}", flush=True)
    return passed


def check_answers(name: str, answers: list[Answer], count: int) -> bool:
    serial = [answer(number) for number in range(len(PICTURES))]
    right = sum(given == serial[number % len(serial)] for number, given in enumerate(answers))
    return report(name, right == count, f"{right:,} of {count:,} answers equal the serial ones")


def check_threads() -> bool:
    with ThreadPoolExecutor(8) as pool:
        return check_answers("8 threads", list(pool.map(answer, range(CALLS))), CALLS)


def check_forks() -> bool:
    with multiprocessing.get_context("fork").Pool(4) as pool:
        return check_answers("4 forked workers", pool.map(answer, range(CALLS)), CALLS)


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def check_memory() -> bool:
    batch = np.zeros((1, *classifier.card.input_shape), np.uint8)
    answer(0)
    before = resident_mb()
    for number in range(LONG_RUN):
        answer(number) if number % 20 == 0 else classifier.run(batch)
    growth = resident_mb() - before
    return report("memory", growth < 1, f"{growth:+.2f} MB over {LONG_RUN:,} calls, one in 20 a whole predict")


def check_idle() -> bool:
    answer(0)
    before = time.process_time()
    time.sleep(2)
    used = time.process_time() - before
    return report("idle", used < 0.02, f"{used * 1000:.1f} ms of CPU in 2 s")


def check_server(model: Path) -> bool:
    command: list[str | Path] = [Path(sys.executable).with_name("edgecnn"), "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        greeting = server.stderr.readline()
        address = re.search(r"http://([^/]+)", greeting) or sys.exit(greeting)

        def client(numbers: range) -> list[Answer]:
            connection, answers = http.client.HTTPConnection(address[1], timeout=60), []
            for number in numbers:
                connection.request("POST", "/predict", PICTURES[number % len(PICTURES)])
                body = json.load(connection.getresponse())
                answers.append((body.get("label"), body.get("confidence")))
            return answers

        share = REQUESTS // CLIENTS
        try:
            with ThreadPoolExecutor(CLIENTS) as pool:
                parts = list(pool.map(client, (range(start, start + share) for start in range(0, REQUESTS, share))))
        finally:
            server.terminate()
    return check_answers(f"server, {CLIENTS} clients", [given for part in parts for given in part], REQUESTS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    model = parser.parse_args().model
    classifier = Classifier(model)
    sys.exit(not all([check_memory(), check_idle(), check_threads(), check_forks(), check_server(model)]))
