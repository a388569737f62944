"""The backbones, by what their weight files do not say. Names and shapes of the tensors give the rest."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Backbone:
    repository: str
    """On Hugging Face, in timm's layout."""
    sha256: str
    strides: tuple[int, ...]
    """Of each stage's first block."""
    activations: tuple[str, ...]
    """Of the stem, and then of each stage."""
    left_out: tuple[str, ...] = ()
    """Blocks, as stage.block, that cost more bytes than they bring accuracy."""


_V3_LARGE = Backbone(
    "timm/mobilenetv3_large_100.ra_in1k",
    "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    strides=(1, 2, 2, 2, 1, 2, 1),
    activations=("hard_swish", *["relu"] * 3, *["hard_swish"] * 4),
)
BACKBONES = {
    "mobilenet-v3-large": _V3_LARGE,
    "mobilenet-v3-short": replace(_V3_LARGE, left_out=("5.1", "5.2")),
}
