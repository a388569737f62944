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
    cut_from: str | None = None
    """The backbone that this one is a part of."""
    left_out: tuple[str, ...] = ()
    """Blocks, as stage.block, that cost more bytes than they bring accuracy."""
    trimmed_shares: tuple[float, ...] = ()
    """For each stage: a block loses its least important channels, up to this share of the variance that it adds."""


_V3_LARGE = Backbone(
    "timm/mobilenetv3_large_100.ra_in1k",
    "96f46a1c52932f27492dff66c72378eb99b443a7",
    "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    strides=(1, 2, 2, 2, 1, 2, 1),
    activations=("hard_swish", *["relu"] * 3, *["hard_swish"] * 4),
    watched_layers=("blocks_4_0_conv_dw", "features"),
)
BACKBONES = {
    "mobilenet-v3-large": _V3_LARGE,
    "mobilenet-v3-short": replace(
        _V3_LARGE,
        cut_from="mobilenet-v3-large",
        left_out=("5.1", "5.2"),
        trimmed_shares=(0, 0.02, 0, 0.06, 0.12, 0.12, 0),
    ),
}
