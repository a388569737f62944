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
    """Blocks that keep only so many inner channels. Integer kernels take 16 or 32 at a time."""
    last_block: str | None = None
    """The net ends with this block's first convolution."""
    relu_stem: bool = False
    """Whether a ReLU can stand in for the stem's hard-swish, which is the net's slowest and in int8 its noisiest."""
    doubt_units: int = 128


_V3_LARGE = Backbone(
    "timm/mobilenetv3_large_100.ra_in1k",
    "96f46a1c52932f27492dff66c72378eb99b443a7",
    "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    strides=(1, 2, 2, 2, 1, 2, 1),
    activations=("hard_swish", *["relu"] * 3, *["hard_swish"] * 4),
    watched_layers=("blocks_4_0_conv_dw", "features"),
    relu_stem=True,
)
_V3_SMALL = Backbone(
    "timm/mobilenetv3_small_100.lamb_in1k",
    "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
    "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
    strides=(2, 2, 2, 1, 2, 1),
    activations=("hard_swish", "relu", "relu", *["hard_swish"] * 4),
    watched_layers=(),
    doubt_units=32,
)


def _micro(last_block: str, *widths: int) -> Backbone:
    """A block of width 0 is left out."""
    blocks = ("1.0", "1.1", "2.0", "2.1", "2.2", "3.0", "3.1", "4.0", "4.1")
    watched = (f"blocks_{last_block[0]}_0_conv_dw", "features")
    kept = tuple((block, width) for block, width in zip(blocks, widths, strict=False) if width)
    left_out = tuple(block for block, width in zip(blocks, widths, strict=False) if not width)
    return replace(_V3_SMALL, last_block=last_block, watched_layers=watched, left_out=left_out, widths=kept)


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
    "mobilenet-v3-micro": _micro("4.1", 64, 80, 96, 192, 192, 112, 128, 256, 288),
    "mobilenet-v3-micro-thin": _micro("4.1", 48, 64, 80, 128, 0, 80, 0, 160, 192),
    "mobilenet-v3-nano": _micro("3.1", 48, 48, 64, 96, 0, 80, 128),
    "mobilenet-v3-pico": _micro("2.1", 32, 48, 64, 96),
}
"""From the largest down."""
