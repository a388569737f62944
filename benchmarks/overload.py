"""The server under more than it can take, with its memory capped. Exits with 1 if a check fails. For Linux.

python benchmarks/overload.py MODEL_FILE
"""

import argparse
import http.client
import io
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

CAP_MB, TIMEOUT = 3_000, 10
Client = Callable[[str], int]


def picture(side: int, format: str = "PNG", **options: object) -> bytes:
    """A stroke on a clear canvas, which takes the most memory to flatten."""
    image, file = Image.new("RGBA", (side, side)), io.BytesIO()
    image.paste("black", (side * 9 // 20, side // 4, side * 11 // 20, side * 3 // 4))
    image.save(file, format, **options)
    return file.getvalue()


def post(content: bytes, address: str, missing: int = 0) -> int:
    with closing(http.client.HTTPConnection(address, timeout=120)) as connection:
        connection.request("POST", "/predict", content, {"Content-Length": str(len(content) + missing)})
        return connection.getresponse().status


def peak_mb(server: psutil.Popen) -> float:
    return int(Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def overload(model: Path, name: str, clients: list[Client]) -> bool:
    command = [Path(sys.executable).with_name("edgecnn"), "serve", model, "--port", "0", "--timeout", str(TIMEOUT)]
    small, latencies, passed = picture(200), [], True
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as server, ThreadPoolExecutor(len(clients)) as pool:
        try:
            server.rlimit(psutil.RLIMIT_DATA, (CAP_MB * 10**6,) * 2)
            address = (re.search(r"http://([^/]+)", line := server.stderr.readline()) or sys.exit(line))[1]
            start, pending = time.perf_counter(), [pool.submit(client, address) for client in clients]
            while not latencies or not all(request.done() for request in pending):
                before = time.perf_counter()
                passed &= post(small, address) == 200
                latencies.append((time.perf_counter() - before) * 1000)
                time.sleep(0.02)
            statuses = Counter(request.result() for request in pending)
            passed &= statuses.keys() <= {200, 408, 413, 503}
            print(
                f"{'ok' if passed else 'FAILED':<7}{name}: {dict(statuses)} in {time.perf_counter() - start:.1f} s, "
                f"peak {peak_mb(server):,.0f} MB; a small request meanwhile: "
                f"median {np.median(latencies):.0f} ms, worst {max(latencies):.0f} ms",
                flush=True,
            )
        finally:
            server.kill()
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    model = parser.parse_args().model
    loads: dict[str, list[Client]] = {
        "15 PNGs of 253 megapixels": [partial(post, picture(15_900, compress_level=1))] * 15,
        "15 PNGs of 64 megapixels": [partial(post, picture(8_000, compress_level=1))] * 15,
        "15 WebPs of 64 megapixels": [partial(post, picture(8_000, "WEBP", lossless=True, method=0))] * 15,
        "15 uploads that stall at 99 MB": [partial(post, bytes(99 * 10**6), missing=1)] * 15,
    }
    loads["all of these at once"] = [client for clients in loads.values() for client in clients]
    passed = [overload(model, name, clients) for name, clients in loads.items()]
    sys.exit(not all(passed))
