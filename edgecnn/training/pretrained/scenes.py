"""Made-up pictures of what a camera sees when it is aimed at none of the classes: walls, desks, things and print."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from edgecnn.data.split import Pixels
from edgecnn.training.strangers import Random, as_bytes, texture
from edgecnn_runtime.card import Shape

_SIDE = 192
_MOST_THINGS = 27
_SCENES_PER_PLAIN_FRAME = 6


def made_up_scenes(shape: Shape, count: int) -> Pixels:
    random, size, plain = np.random.default_rng(0), (shape[1], shape[0]), count // _SCENES_PER_PLAIN_FRAME
    mode = "L" if shape[2] == 1 else "RGB"
    collages = [np.asarray(_collage(random).resize(size).convert(mode)).reshape(shape) for _ in range(count - plain)]
    return np.concatenate([collages, plain_frames(shape, plain)])


def plain_frames(shape: Shape, count: int) -> Pixels:
    """Of one colour or grey, from black to white. Every other one has some shading and grain."""
    random, (height, width, channels) = np.random.default_rng(0), shape
    frames = []
    for number, level in enumerate(np.linspace(-0.1, 1.1, count)):
        colour = level + random.normal(0, 0.25, channels) * (number % 3 == 1)
        shading = np.linspace(-1, 1, height)[:, None] * random.normal() + np.linspace(-1, 1, width) * random.normal()
        flaws = 0.05 * shading[..., None] + random.normal(0, 0.02 * random.random(), shape)
        frames.append(as_bytes([colour + flaws * (number % 2)]))
    return np.concatenate(frames)


def _collage(random: Random) -> Image.Image:
    """Ever smaller things on a ground, each with a shadow."""
    picture = _surface(random)
    for number in range(int(_MOST_THINGS ** random.random())):
        outline = _outline(random, _SIDE / 2 / np.sqrt(1 + number))
        shadow = outline.reduce(8).resize(outline.size).point(list(np.arange(256) * random.uniform(0, 0.5)))
        picture.paste("black", tuple(random.integers(-8, 8, 2).tolist()), shadow)
        picture.paste(_surface(random), mask=outline)
    return picture.filter(ImageFilter.GaussianBlur(random.uniform(0.2, 1)))


def _surface(random: Random) -> Image.Image:
    """More often greyish than colourful, a little mottled, and lit unevenly as a curved thing is."""
    colour, pattern = random.uniform(0.1, 1) + random.normal(0, random.choice([0.03, 0.08, 0.25]), 3), texture(random)
    line, angle = np.linspace(-1, 1, len(pattern)), random.uniform(0, 2 * np.pi)
    along = (line * np.cos(angle) + line[:, None] * np.sin(angle)) * random.uniform(1, 2.5) ** 2
    light = random.normal(0, 0.12) * np.cos(along + random.uniform(0, 2 * np.pi))
    shades = light + (pattern - pattern.mean()) * random.choice([0.03, 0.1, 0.3])
    surface = Image.fromarray(as_bytes([colour.clip(0, 1) + shades[..., None]])[0])
    return surface.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)


def _outline(random: Random, most_reach: float) -> Image.Image:
    mask = Image.new("L", (_SIDE, _SIDE))
    centre, reach = _SIDE * random.uniform(0.2, 0.8, 2), most_reach * np.exp(random.uniform(-1.2, 0, 2))
    draw, box = ImageDraw.Draw(mask), [*(centre - reach), *(centre + reach)]
    match random.choice(["oval", "box", "shard", "print", "edge"]):
        case "oval":
            draw.ellipse(box, 255)
        case "box":
            draw.rounded_rectangle(np.rint(box).tolist(), int(reach.min() * random.uniform(0, 0.6)), 255)
        case "shard":
            draw.polygon((centre + reach * random.uniform(-1.4, 1.4, (random.integers(3, 7), 2))).ravel().tolist(), 255)
        case "print":
            lines = random.integers(ord("0"), ord("z"), (random.integers(1, 5), random.integers(3, 14)), np.uint8)
            draw.text((box[0], box[1]), b"\n".join(map(bytes, lines)).decode(), 255, font_size=random.uniform(8, 36))
        case "edge":
            draw.line(random.uniform(0, _SIDE, 4).tolist(), 255, int(random.integers(1, 8)))
    return mask.rotate(random.uniform(0, 360) * (random.random() < 0.6))
