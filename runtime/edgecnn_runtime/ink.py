"""The ink front end: strokes on any plain ground in, a light character on black out, framed as MNIST's are."""

from typing import Any

import numpy as np

from edgecnn_runtime.numpy_ops import NumpyOps

Tensor = Any

WORKING_SIDE = 128
_BLOCK = 4
_BLOCKS = WORKING_SIDE // _BLOCK
_WIDEST_STROKE = 11
_FILL = 20 / 28
_TINY = 1e-6
_POSITIONS = np.arange(WORKING_SIDE, dtype=np.float32) + 0.5
_NUMPY = NumpyOps()
P = dict(lo=0.2, hi=0.7, c=2.0, blank=8.0, thick=0.6, level=0.8, gain=0.85, cut=0.1, win=2.6, sig=2.6)


def isolate_ink(pictures: Tensor, size: tuple[int, int], ops: Any = _NUMPY, aspect: float = 1.0) -> Tensor:
    """float32 N x 128 x 128 x (1 or 3), 0..255, to float32 N x height x width x 1, 0..255."""
    grey = ops.mean(pictures, axis=3, keepdims=True)
    ink, coarse = _lift_from_ground(ops, grey)
    peak = ops.max(coarse, axis=(1, 2), keepdims=True)
    gain = ops.clip(peak - P["blank"], 0.0, 1.0) / (peak * (P["hi"] - P["lo"]) + _TINY)
    ink = ops.clip(ink * gain - P["lo"] / (P["hi"] - P["lo"]), 0.0, 1.0)
    centre, extent = _locate(ops, ink)
    glyph = _resample(ops, ink, centre, extent, size, aspect)
    return _even_strokes(ops, glyph)


def _dilate(ops, image, size):
    tall = ops.max_pool(image, (size, 1), 1, "same", "channels_last")
    return ops.max_pool(tall, (1, size), 1, "same", "channels_last")


def _lift_from_ground(ops, grey):
    both = ops.concatenate(
        [ops.max_pool(side, (_BLOCK, _BLOCK), _BLOCK, "valid", "channels_last") for side in (grey, -grey)], axis=3
    )
    ground = _dilate(ops, -_dilate(ops, -both, _WIDEST_STROKE), _WIDEST_STROKE)
    detail = _dilate(ops, both, 3) - both - P["c"] * (_dilate(ops, ground, 3) - ground)
    score = ops.sum(detail, axis=(1, 2), keepdims=True)
    light = ops.clip((score[..., :1] - score[..., 1:]) * 1e3, 0.0, 1.0)
    choice = ops.concatenate([light, 1.0 - light], axis=3)
    coarse = ops.sum((both - ground) * choice, axis=3)
    ground = ops.sum(ground * choice, axis=3, keepdims=True)
    ground = ops.reshape(ground * np.ones(_BLOCK, np.float32), (-1, _BLOCKS, 1, WORKING_SIDE))
    ink = ops.reshape(grey, (-1, _BLOCKS, _BLOCK, WORKING_SIDE)) * (light * 2.0 - 1.0) - ground
    return ops.reshape(ink, (-1, WORKING_SIDE, WORKING_SIDE)), coarse


def _locate(ops, ink):
    masked = ink
    for _ in range(3):
        profile = ops.stack([ops.sum(masked, axis=2), ops.sum(masked, axis=1)], axis=1)
        share = profile / (ops.sum(profile, axis=2, keepdims=True) + _TINY)
        centre = ops.sum(share * _POSITIONS, axis=2, keepdims=True)
        offset = ops.abs(_POSITIONS - centre)
        spread = ops.max(ops.sqrt(ops.sum(share * offset * offset, axis=2, keepdims=True)), axis=1, keepdims=True)
        window = ops.clip(spread * P["win"] - offset, 0.0, 1.0)
        masked = ink * ops.reshape(window[:, :1], (-1, WORKING_SIDE, 1)) * window[:, 1:]
    return centre, ops.sum(ops.stack([ops.max(masked, axis=2), ops.max(masked, axis=1)], axis=1), axis=2, keepdims=True)


def _resample(ops, ink, centre, extent, size, aspect):
    unit = np.array([[1.0], [aspect]], np.float32)
    step = (ops.max(extent * unit, axis=1, keepdims=True) + 1.0) / (unit * min(size) * _FILL)
    kernels = []
    for axis, length in enumerate(size):
        pitch = step[:, axis : axis + 1]
        targets = (np.arange(length, dtype=np.float32)[:, None] - length / 2) * pitch + centre[:, axis : axis + 1]
        kernels.append(
            ops.clip(1.0 - ops.abs(_POSITIONS - targets) / ops.maximum(pitch, 1.0), 0.0, 1.0) / ops.maximum(pitch, 1.0)
        )
    return ops.expand_dims(ops.matmul(ops.matmul(kernels[0], ink), ops.transpose(kernels[1], (0, 2, 1))), 3)


def _even_strokes(ops, glyph):
    level = ops.sum(glyph * glyph, axis=(1, 2), keepdims=True) / (ops.sum(glyph, axis=(1, 2), keepdims=True) + _TINY)
    thin = ops.clip(1.0 - level / P["level"], 0.0, 1.0) * P["thick"]
    glyph = glyph + thin * _dilate(ops, glyph, 3)
    level = ops.sum(glyph * glyph, axis=(1, 2), keepdims=True) / (ops.sum(glyph, axis=(1, 2), keepdims=True) + _TINY)
    return ops.clip(glyph * (P["gain"] + P["cut"]) / (level + _TINY) - P["cut"], 0.0, 1.0) * 255.0
