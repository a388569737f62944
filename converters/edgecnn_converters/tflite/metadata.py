"""Standard TFLite metadata, from which MediaPipe and ML Kit learn a classifier's labels and its input's scaling.

It is a second flatbuffer inside the model, and a zip after it. No maintained library writes it. The numbers here are
the field positions and enum values of MediaPipe's metadata_schema.fbs.
"""

import io
import zipfile
from typing import Any

import flatbuffers
import numpy as np

from edgecnn_runtime.card import ModelCard

STANDARD_METADATA = "TFLITE_METADATA"
_LABELS_FILE = "labels.txt"
_FEATURE_PROPERTIES, _IMAGE_PROPERTIES = 1, 2
_RGB, _GREY = 1, 2
_NORMALIZATION = 1
_AXIS_LABELS = 2
_LICENSE = 5


def standard_metadata(card: ModelCard) -> bytes:
    zero, one = np.zeros(1, np.float32), np.ones(1, np.float32)
    image = {
        0: "image",
        3: {0: _IMAGE_PROPERTIES, 1: {0: _RGB if card.input_shape[2] == 3 else _GREY}},
        # A mean of 0 and a deviation of 1, since the scaling is inside the graph.
        4: [{0: _NORMALIZATION, 1: {0: zero, 1: one}}],
        5: {0: 255 * one, 1: zero},
    }
    probabilities = {
        0: "probabilities",
        3: {0: _FEATURE_PROPERTIES, 1: {}},
        5: {0: one, 1: zero},
        6: [{0: _LABELS_FILE, 2: _AXIS_LABELS}],
    }
    builder = flatbuffers.Builder()
    model = {0: "edgecnn", 3: [{2: [image], 3: [probabilities]}], 7: "1.0.0"} | (
        {_LICENSE: card.credit} if card.credit else {}
    )
    builder.Finish(_write(builder, model), file_identifier=b"M001")
    return bytes(builder.Output())


def append_labels(content: bytes, labels: tuple[str, ...]) -> bytes:
    # Readers split the file into lines, so a line break in a label would shift every later one.
    lines = "".join(" ".join(label.splitlines()) + "\n" for label in labels)
    file = io.BytesIO(content)
    file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file, "w") as archive:
        # Stored, as MediaPipe reads it in place, and with no date or system, so that an export repeats to the byte.
        entry = zipfile.ZipInfo(_LABELS_FILE)
        entry.create_system = 0
        archive.writestr(entry, lines.encode(errors="replace"))
    return file.getvalue()


def read_labels(content: bytes) -> tuple[str, ...]:
    """Those in any tool's appended zip, if it has one list of them."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            (name,) = (name for name in archive.namelist() if "label" in name.lower())
            return tuple(archive.read(name).decode(errors="replace").splitlines())
    except (zipfile.BadZipFile, ValueError):
        return ()


def _write(builder: Any, value: Any) -> Any:
    """A dict is a table by field position, a list a vector of tables, and an int a one-byte enum."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        tables = [_write(builder, table) for table in value]
        builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()
    written = {slot: _write(builder, field) for slot, field in value.items() if not isinstance(field, int)}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, field in value.items():
        if slot in written:
            builder.PrependUOffsetTRelativeSlot(slot, written[slot], 0)
        else:
            builder.PrependUint8Slot(slot, field, 0)
    return builder.EndObject()
