"""Random warps for training from scratch. They stay out of the net, so no export can carry them."""

from typing import Any

import tensorflow as tf

from edgecnn.models.recipe import Recipe
from edgecnn.training.task import Task

# The most that each moves at strength 1: turn and slant in radians, log zoom, and shift as a share of the side.
_STROKE_WARPS = {"turn": 0.13, "slant": 0.13, "zoom": 0.1, "shift": 0.045}
_OBJECT_WARPS = {"turn": 0.0, "slant": 0.0, "zoom": 0.0, "shift": 0.045}


def augment(images: Any, seed: Any, warp: Any, recipe: Recipe, task: Task) -> Any:
    """To float32, as a function of the seed alone, so a resumed run sees the same images."""
    images = tf.cast(images, tf.float32)
    if not recipe.augmentation and not recipe.mirror:
        return images
    height, width, _ = task.shape
    limits = _STROKE_WARPS if task.strokes else _OBJECT_WARPS
    draws = tf.random.stateless_uniform((8, images.shape[0]), seed, -1.0, 1.0)
    turn, slant, zoom_x, zoom_y, shift_x, shift_y = (
        draws[row] * (limits[kind] * recipe.augmentation * warp)
        for row, kind in enumerate(("turn", "slant", "zoom", "zoom", "shift", "shift"))
    )
    scale_x = tf.exp(zoom_x) * (tf.sign(draws[6]) if recipe.mirror else 1.0)
    scale_y = tf.exp(zoom_y)
    xx, xy = scale_x * tf.cos(turn), -scale_x * tf.sin(turn + slant)
    yx, yy = scale_y * tf.sin(turn), scale_y * tf.cos(turn)
    centre_x, centre_y = (width - 1) / 2, (height - 1) / 2
    offset_x = centre_x - xx * centre_x - xy * centre_y + shift_x * width
    offset_y = centre_y - yx * centre_x - yy * centre_y + shift_y * height
    zero = tf.zeros_like(turn)
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=tf.stack([xx, xy, offset_x, yx, yy, offset_y, zero, zero], axis=1),
        output_shape=(height, width),
        fill_value=0.0,
        # Blending neighbours would blur the textures that tell objects apart.
        interpolation="BILINEAR" if task.strokes else "NEAREST",
        fill_mode="NEAREST",
    )
