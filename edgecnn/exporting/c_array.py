"""A TFLite file as C++ source, for TFLite Micro."""

import re
from pathlib import Path

from edgecnn.errors import OutputError
from edgecnn.exporting.rendering import render
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.tflite.flatbuffer import ALIGNMENT
from edgecnn_converters.tflite.footprint import footprint
from edgecnn_converters.tflite.micro import has_micro, run_on_micro
from edgecnn_converters.tflite.summary import summarize_tflite
from edgecnn_runtime.card import read_card

SOURCES = ("model.h", "model.cc")
_MARK = "// Written by edgecnn export --c-array. Do not edit."
# Where the resolver's method is not the op's name in title case.
_METHODS = {"BATCH_MATMUL": "BatchMatMul", "CUMSUM": "CumSum", "PADV2": "PadV2"}
_BYTES_PER_ROW = 16


def c_sources(folder: Path, content: bytes) -> dict[Path, bytes]:
    card = read_card(content)
    if has_micro():  # It refuses a model with an op that it lacks, or one that the arena cannot hold.
        run_on_micro(content, synthetic_pictures(card.input_shape, 1))
    rows = (content[start : start + _BYTES_PER_ROW] for start in range(0, len(content), _BYTES_PER_ROW))
    values = {
        "mark": _MARK,
        "alignment": ALIGNMENT,
        "content": content,
        "card": card,
        "footprint": footprint(content),
        "ops": sorted(
            {_METHODS.get(op.name, op.name.title().replace("_", "")) for op in summarize_tflite(content).ops}
        ),
        "labels": [_c_string(label) for label in card.labels],
        "rows": [row.hex(" ").replace(" ", ", 0x") for row in rows],
    }
    return {folder / name: render(name, **values) for name in SOURCES}


def has_c_sources(folder: Path) -> bool:
    return any(is_our_source(folder / name) for name in SOURCES)


def refuse_to_replace_sources(folder: Path) -> None:
    for path in (folder / name for name in SOURCES):
        if path.exists() and not is_our_source(path):
            raise OutputError(f"{path} was not written by edgecnn. Give another --out, or --force to replace it.")


def is_our_source(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(_MARK.encode())


def _c_string(text: str) -> str:
    """Octal escapes, since a hexadecimal one would swallow a digit that follows it."""
    return re.sub(rb"[^\w .,-]", lambda byte: b"\\%03o" % byte[0][0], text.encode(errors="replace")).decode()
