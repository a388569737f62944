"""What cameras and apps do to a picture. Hues are all but left alone, since they tell many classes apart."""

import io
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from edgecnn.data.split import Pixels
from edgecnn.models.recipe import Recipe
from edgecnn.training.strangers import Random
from edgecnn_runtime.pixels import array_to_image

# At strength 1, the share of the pictures that get each flaw.
_CRUDE_RESIZE, _BLUR, _JPEG, _DIM, _NOISE = 0.12, 0.12, 0.12, 0.2, 0.5
_MOST_NOISE, _LEAST_CROP = 10.0, 0.1
_CONTRAST, _BRIGHTNESS, _WHITE_BALANCE = 0.2, 20.0, 0.04


def retake(picture: Pixels, recipe: Recipe, random: Random) -> Pixels:
    """As if it were photographed again: from a little nearer, in other light, and with a camera's flaws."""
    strength, scale, side = recipe.augmentation, recipe.training_scale or 1.0, len(picture)
    # The crops' mean side is about `scale`, so things come out as large as the net will see them in use.
    reach = min(max(3 * (1 - scale), _LEAST_CROP) * strength, 0.8)
    aspect = np.exp(0.3 * reach * random.uniform(-1, 1) * np.array([1, -1]))
    size = side * np.minimum((1 - reach * random.random()) * aspect, 1)
    # Often flush with an edge, which would otherwise hardly ever be seen.
    corner = (side - size) * random.uniform(-0.5, 1.5, 2).clip(0, 1)
    box = (*corner.tolist(), *np.minimum(corner + size, side).tolist())
    is_crude = random.random() < _CRUDE_RESIZE * strength * recipe.flaws
    resampling = Image.Resampling.NEAREST if is_crude else Image.Resampling.BILINEAR
    image = array_to_image(picture).resize([round(side * (1 - (1 - scale) * min(strength, 1)))] * 2, resampling, box)
    if recipe.mirror and random.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return with_flaws(_pixels(image), recipe, random)


def with_flaws(picture: Pixels, recipe: Recipe, random: Random) -> Pixels:
    strength = recipe.augmentation
    blurs, compresses, dims, is_noisy = random.random(4) < strength * recipe.flaws * np.array(
        [_BLUR, _JPEG, _DIM, _NOISE]
    )
    if blurs:
        picture = _pixels(array_to_image(picture).filter(ImageFilter.GaussianBlur(random.uniform(0.3, 1.2))))
    if compresses:
        array_to_image(picture).save(file := io.BytesIO(), "JPEG", quality=int(random.integers(20, 80)))
        picture = _pixels(Image.open(file))
    gain = 1 + _CONTRAST * strength * random.uniform(-1, 1)
    offset = 128 * (1 - gain) + _BRIGHTNESS * strength * random.uniform(-1, 1)
    light = random.uniform(0.35, 1) if dims else 1
    tint = np.exp(random.normal(0, _WHITE_BALANCE * strength, picture.shape[2]))
    # Row by row, since NumPy is slow to broadcast over only three channels.
    gains = np.tile(light * gain * tint, picture.shape[1]).astype(np.float32)
    values = picture.reshape(len(picture), -1) * gains + np.float32(light * offset + 0.5)
    if is_noisy:
        grain = _grain(values.size)[random.integers(values.size) :][: values.size]
        values += grain.reshape(values.shape) * np.float32(random.uniform(0, _MOST_NOISE))
    return np.asarray(values.clip(0, 255), np.uint8).reshape(picture.shape)


def _pixels(image: Image.Image) -> Pixels:
    return np.asarray(image).reshape(image.height, image.width, -1)


@cache
def _grain(size: int) -> NDArray[np.float32]:
    """Drawing new noise for each picture would cost a fifth of a training step."""
    return np.random.default_rng(0).standard_normal(2 * size, np.float32)
