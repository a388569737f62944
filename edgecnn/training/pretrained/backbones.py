"""The backbones, by what their weight files do not say. Names and shapes of the tensors give the rest."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Backbone:
    repository: str
    """On Hugging Face, in timm's layout."""
    revision: str
    sha256: str
    strides: tuple[int, ...]
    """Of each stage's first block."""
    activations: tuple[str, ...]
    """Of the stem, and then of each stage."""
    watched_layers: tuple[str, ...]
    """Their features tell unknown pictures: one layer's of textures and parts, and the last one's of things."""
    left_out: tuple[str, ...] = ()
    """Blocks, as stage.block, that cost more bytes than they bring accuracy."""
    widths: tuple[tuple[str, int], ...] = ()
    """Blocks that keep only so many inner channels. Integer kernels take 32 at a time."""


_V3_LARGE = Backbone(
    "timm/mobilenetv3_large_100.ra_in1k",
    "96f46a1c52932f27492dff66c72378eb99b443a7",
    "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    strides=(1, 2, 2, 2, 1, 2, 1),
    activations=("hard_swish", *["relu"] * 3, *["hard_swish"] * 4),
    watched_layers=("blocks_4_0_conv_dw", "features"),
)
WHOLE_BACKBONE = "mobilenet-v3-large"
BACKBONES = {
    WHOLE_BACKBONE: _V3_LARGE,
    "mobilenet-v3-short": replace(
        _V3_LARGE,
        left_out=("5.1", "5.2"),
        widths=(
            *(("1.1", 64), ("3.0", 192), ("3.1", 160), ("3.2", 160), ("3.3", 160)),
            *(("4.0", 320), ("4.1", 512), ("5.0", 512)),
        ),
    ),
}
