"""The model card: what an exported file says about itself, and the checksum that guards the file.

The card is JSON in the format's own metadata. It opens with fixed text, so it is found, and the file
verified, before any parser sees bytes that may be damaged.
"""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from edgecnn_runtime.errors import ModelFileError
from edgecnn_runtime.precision import FLOAT, PRECISIONS, Precision

CARD_VERSION = 2
METADATA_KEY = "edgecnn"

Shape = tuple[int, int, int]
"""Height, width and channels."""
Format = Literal["tflite", "onnx"]
Preprocessing = Literal["resize", "crop", "ink", "pad"]
Output = Literal["softmax", "sigmoid"]
"""Probabilities that sum to 1, or an independent one for each label of a multi-label model."""

_UNSEALED = "0" * 32
_ONNX_OPENING = b"\x08"  # The tag of its first field, the IR version.
_OPENING = re.compile(rb'\{"edgecnn_card":(\d{1,9}),"checksum":"([0-9a-f]{32})"')


@dataclass(frozen=True)
class ModelCard:
    labels: tuple[str, ...]
    input_shape: Shape
    preprocessing: Preprocessing = "resize"
    quantization: str = FLOAT.name
    """The name of its precision."""
    source: str = ""
    """The fingerprint of the model that the file was made from."""
    front_end: Preprocessing | None = None
    """In a photo file, the preprocessing that the graph does itself."""
    output: Output = "softmax"
    unsure_below: float = 0.0
    """A picture whose highest probability is lower is probably none of the classes."""
    credit: str = ""
    """The source and licence of the pretrained weights inside, if there are any."""

    @property
    def precision(self) -> Precision:
        return PRECISIONS[self.quantization]

    def to_json(self) -> str:
        """The text to store in a file, which `seal` then completes."""
        fields = {key: value for key, value in asdict(self).items() if value or key != "credit"}
        return json.dumps({"edgecnn_card": CARD_VERSION, "checksum": _UNSEALED, **fields}, separators=(",", ":"))

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        height, width, channels = fields["input_shape"]
        return cls(
            tuple(fields["labels"]),
            (height, width, channels),
            fields["preprocessing"],
            fields["quantization"],
            fields["source"],
            fields["front_end"],
            # Version 1 has none of these.
            fields.get("output", "softmax"),
            fields.get("unsure_below", 0.0),
            fields.get("credit", ""),
        )


def format_of(content: bytes) -> Format:
    """TFLite files carry an identifier; ONNX files have none."""
    return "tflite" if content[4:8] == b"TFL3" else "onnx"


def has_card(content: bytes) -> bool:
    return _OPENING.search(content) is not None


def seal(content: bytes) -> bytes:
    """Write the checksum of a finished file into its card."""
    opening = _find_opening(content, "The file")
    return content[: opening.start(2)] + _checksum(content, opening) + content[opening.end(2) :]


def read_card(content: bytes, name: str = "The model") -> ModelCard:
    """The card of a file that is whole."""
    opening = _find_opening(content, name)
    if (version := int(opening[1])) > CARD_VERSION:
        raise ModelFileError(
            f"{name} has a version {version} card; this edgecnn reads up to version {CARD_VERSION}. Upgrade edgecnn."
        )
    if opening[2] != _checksum(content, opening):
        raise ModelFileError(f"{name} is damaged or was edited: its checksum does not match. Copy or export it again.")
    fields, _ = json.JSONDecoder().raw_decode(content[opening.start() :].decode("latin-1"))
    return ModelCard.from_fields(fields)


def _find_opening(content: bytes, name: str) -> re.Match[bytes]:
    opening = _OPENING.search(content)
    if opening is None:
        raise ModelFileError(f"{name} {_why_no_card(content)}")
    return opening


def _why_no_card(content: bytes) -> str:
    is_tflite = format_of(content) == "tflite"
    if not is_tflite and not content.startswith(_ONNX_OPENING):
        return "is not an .onnx or .tflite file. Give one that `edgecnn export` wrote."
    if METADATA_KEY.encode() in content:
        return "has no model card: it is damaged or cut short. Copy or export it again."
    return (
        f"is {'a TFLite' if is_tflite else 'an ONNX'} file from another tool: it has no model card to give its labels "
        "and input scaling. Run `edgecnn export` on the model that it was made from. "
        "The commands eval, parity, bench and inspect take it as it is."
    )


def _checksum(content: bytes, opening: re.Match[bytes]) -> bytes:
    """Half a SHA-256 of every byte but the checksum's own."""
    view = memoryview(content)
    digest = hashlib.sha256(view[: opening.start(2)])
    digest.update(view[opening.end(2) :])
    return digest.hexdigest()[: len(_UNSEALED)].encode()
