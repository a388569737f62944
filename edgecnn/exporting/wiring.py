"""Finds a made-up picture on which the usual mistakes in feeding a file show, and differences of runtimes do not."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import ImageDraw

from edgecnn.data.split import Pixels
from edgecnn_runtime import Classifier
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.pixels import array_to_image

MISTAKES: dict[str, Callable[[Pixels], Pixels]] = {
    "BGR": lambda picture: picture[..., ::-1],
    "a transposed picture": lambda picture: picture.transpose(1, 0, 2).reshape(picture.shape),
    "an upside-down picture": lambda picture: picture[::-1],
    "planar channels (CHW)": lambda picture: picture.transpose(2, 0, 1).reshape(picture.shape),
    "values scaled to 0..1": lambda picture: picture // 255,
}
MARGIN = 3
"""A mistake that the note names moves the output by this many tolerances."""

_FRESH_TRIES, _TRIES = 60, 300
# For every mistake. After those, each search gives up on one more.
_FULL_SEARCHES = 4
_MOST_REPEATS = 4
_GRAINS = 6
# Of the most that grain of one grey level moves the output. It rounds each activation anew, as another runtime does.
_RUNTIMES_DIFFER_BY = 3.0
# Two steps of fp16 at 0.5, and room for the table's rounding.
_LEAST_TOLERANCE = 0.001


@dataclass(frozen=True)
class WiringCheck:
    motif: Pixels
    """What the picture repeats."""
    picture: Pixels
    expected: NDArray[np.float32]
    moves: dict[str, float]
    """How far each mistake moves the output."""
    noise: float
    """How far another runtime may."""

    @property
    def shows(self) -> list[str]:
        return [name for name in self.moves if self._room_for(name) >= _round(self.noise, math.ceil)]

    @property
    def misses(self) -> list[str]:
        return [name for name in self.moves if name not in self.shows]

    @property
    def merit(self) -> tuple[int, float]:
        """How many mistakes show, and how many times the noise the least of them is."""
        return len(self.shows), min((self.moves[name] / self.noise for name in self.shows), default=0)

    def tolerance(self, usual: float) -> float:
        """As near the precision's usual one as the mistakes and the noise allow."""
        return max(_round(self.noise, math.ceil), min([usual, *map(self._room_for, self.shows)]))

    def _room_for(self, mistake: str) -> float:
        return _round(max(1e-9, self.moves[mistake] - 1e-4) / MARGIN, math.floor)


def find_wiring_check(classifier: Classifier, earlier: WiringCheck | None = None) -> WiringCheck:
    """It stops when every mistake shows with room to spare.

    `earlier` is another format's check. The search goes on from its picture, and stops at one as good.
    """
    card, random = classifier.card, np.random.default_rng(0)
    # The ink front end takes the mean of the channels.
    harmless = {
        "BGR": card.input_shape[2] == 1 or card.front_end == "ink",
        "planar channels (CHW)": card.input_shape[2] == 1,
    }
    possible = [name for name in MISTAKES if not harmless.get(name)]
    sought, room, start = list(possible), 1.5 * MARGIN, None
    if earlier and earlier.shows:
        sought, room, start = earlier.shows, min(room, earlier.merit[1]), earlier.motif
    found = []
    for search in itertools.count(1):
        for motif in _ever_more_telling(classifier, sought, start if search == 1 else None, random):
            found.append(_measure(classifier, motif, possible))
            if found[-1].merit >= (len(sought), room):
                break
        best = max(found, key=lambda check: check.merit)
        is_last = search >= _FULL_SEARCHES and len(best.shows) >= len(sought) - 1
        if is_last or best.merit >= (len(sought), room):
            break
        if search >= _FULL_SEARCHES:
            sought.remove(min(sought, key=best.moves.__getitem__))
    return best


def _ever_more_telling(
    classifier: Classifier, mistakes: list[str], best: Pixels | None, random: np.random.Generator
) -> Iterator[Pixels]:
    """Paints on the motif whose output the least of the mistakes moves most: `best`, or the best of random ones."""
    start, to_beat = best, -1.0
    for number in range(_TRIES):
        if start is None:
            motif = _painted(classifier.card, best if number >= _FRESH_TRIES else None, random)
        else:
            motif = _painted(classifier.card, best, random) if number else start
        picture = _tiled(motif, classifier.card)
        expected, moves = _run(classifier, picture), {}
        for name in mistakes:
            moves[name] = _move(classifier, MISTAKES[name](picture), expected)
            if moves[name] <= to_beat:
                break
        else:
            # The weakest first, which spares most patterns the others.
            best, to_beat, mistakes = motif, min(moves.values()), sorted(moves, key=moves.__getitem__)
            yield motif


def _tiled(motif: Pixels, card: ModelCard) -> Pixels:
    height, width, _ = card.input_shape
    return np.tile(motif, (_MOST_REPEATS, _MOST_REPEATS, 1))[:height, :width]


def _measure(classifier: Classifier, motif: Pixels, mistakes: list[str]) -> WiringCheck:
    picture = _tiled(motif, classifier.card)
    expected, random = _run(classifier, picture), np.random.default_rng(0)
    grainy = ((picture + random.integers(-1, 2, picture.shape)).clip(0, 255) for _ in range(_GRAINS))
    noise = _RUNTIMES_DIFFER_BY * max(_move(classifier, given, expected) for given in grainy)
    # A model that doubts made-up pictures flattens their probabilities, and its errors with them.
    usual = classifier.card.precision.wiring_tolerance * float(np.ptp(expected)) / 2
    moves = {name: _move(classifier, MISTAKES[name](picture), expected) for name in mistakes}
    return WiringCheck(motif, picture, expected, moves, max(_LEAST_TOLERANCE, usual, noise))


def _run(classifier: Classifier, picture: Pixels) -> NDArray[np.float32]:
    return np.asarray(np.nan_to_num(classifier.run(np.ascontiguousarray(picture[np.newaxis], np.uint8))[0]))


def _move(classifier: Classifier, picture: Pixels, expected: NDArray[np.float32]) -> float:
    return float(np.abs(_run(classifier, picture) - expected).max())


def _painted(card: ModelCard, motif: Pixels | None, random: np.random.Generator) -> Pixels:
    """A new motif, or a few more things on this one. Repeated, it is a texture, which photo models answer boldly."""
    height, width, channels = card.input_shape
    is_ink = "ink" in (card.preprocessing, card.front_end)

    def colour(in_mnist: int) -> tuple[int, ...]:
        return (in_mnist,) if card.preprocessing == "ink" else tuple(random.integers(0, 256, channels).tolist())

    things = random.integers(1, 3) if is_ink or motif is not None else random.integers(2, 12)
    if motif is None:
        repeats = 1 if is_ink else random.integers(1, _MOST_REPEATS + 1)
        motif = np.full((math.ceil(height / repeats), math.ceil(width / repeats), channels), colour(0), np.uint8)
    canvas = array_to_image(motif).copy()
    draw = ImageDraw.Draw(canvas)
    for _ in range(things):
        if is_ink:
            corners = random.uniform(0.15, 0.85, (3, 2)) * canvas.size
            draw.line(corners.ravel().tolist(), colour(255), 1 + width // 20, "curve")
        else:
            corners = random.normal(random.random(2), np.exp(random.uniform(-2.5, -0.7)), (3, 2)) * canvas.size
            draw.polygon(corners.ravel().tolist(), colour(255))
    return np.asarray(canvas).reshape(motif.shape)


def _round(value: float, direction: Callable[[float], int]) -> float:
    """To two digits, as the note prints it."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{direction(round(value / unit, 6)) * unit:.2g}")
