"""Finds near-duplicates by their pretrained features, without a table of all pairs."""

from collections.abc import Iterator

import numpy as np

from edgecnn.data.groups import Links
from edgecnn.data.split import Indices
from edgecnn.training.pretrained.head import Features

_DIMENSIONS = 256
# Cosines of whitened features. Two views of one scene reach the second; among few pictures, all are lower.
_LEAST_LIMIT, _USUAL_LIMIT, _CLEARLY_ABOVE = 0.33, 0.53, 0.18
# Whitening blows up the noise that is all that a still camera's frames differ by, so plain features are compared too.
_SAME_FRAME = 0.98
_PROBES, _ROWS_AT_ONCE = 2_000, 250
_MOST_COMPARED_IN_FULL, _PICTURES_PER_PIVOT, _CELLS_PER_PICTURE = 8_000, 600, 4


def near_duplicates(features: Features, labels: Indices, splits: Indices) -> Iterator[Links]:
    """The pairs within each class. `splits` numbers the user's own split that each picture is in."""
    scenes, frames = whitened(features), unit(features)
    chance = _likeness_across_classes(scenes, labels)
    likely = max(chance, float(np.clip(chance + _CLEARLY_ABOVE, _LEAST_LIMIT, _USUAL_LIMIT)))
    same = max(_SAME_FRAME, _likeness_across_classes(frames, labels))
    for vectors, limit, certain in ((scenes, likely, likely + _CLEARLY_ABOVE), (frames, same, same)):
        for label in np.unique(labels):
            for left, right, cosines in close_pairs(vectors, np.flatnonzero(labels == label), limit):
                # Keeping a doubtful pair together costs nothing, but a user's split is faulted only for a certain one.
                counts = (splits[left] == splits[right]) | (cosines > certain)
                yield left[counts], right[counts]


def whitened(features: Features, dimensions: int = _DIMENSIONS) -> Features:
    """Halfway, so that what a whole class shares counts less, and what one scene has counts more."""
    deviations = features.std(axis=0)
    standard = (features - features.mean(axis=0)) / (deviations + 1e-3 * deviations.mean() + 1e-12)
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    return unit(standard @ (axes[:, -dimensions:] / variances[-dimensions:].clip(1e-4) ** 0.25))


def unit(features: Features) -> Features:
    return np.asarray(features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-6), np.float32)


def close_pairs(vectors: Features, positions: Indices, limit: float) -> Iterator[tuple[Indices, Indices, Features]]:
    """Those among `positions` whose cosine is over the limit, and that cosine."""
    for cell in _cells(vectors, positions):
        members = vectors[cell]
        for start in range(0, len(cell), _ROWS_AT_ONCE):
            cosines = members[start : start + _ROWS_AT_ONCE] @ members[start:].T
            rows, columns = np.nonzero(np.triu(cosines > limit, 1))
            yield cell[start + rows], cell[start + columns], cosines[rows, columns]


def _likeness_across_classes(vectors: Features, labels: Indices) -> float:
    """What one picture in ten reaches with another class. Where all pictures look alike, that much means nothing."""
    probes = np.arange(0, len(vectors), -(-len(vectors) // _PROBES))
    nearest = [
        np.where(labels[rows, None] == labels, -1, vectors[rows] @ vectors.T).max(axis=1)
        for rows in np.array_split(probes, -(-len(probes) // _ROWS_AT_ONCE))
    ]
    # Copies under two labels must not raise it out of every other copy's reach.
    return min(float(np.quantile(np.concatenate(nearest), 0.9)), 0.9999)


def _cells(vectors: Features, positions: Indices) -> list[Indices]:
    """Many pictures are compared only with those that share one of their nearest pivots."""
    if len(positions) <= _MOST_COMPARED_IN_FULL:
        return [positions]
    pivots = vectors[positions[::_PICTURES_PER_PIVOT]]
    nearest = np.argsort(vectors[positions] @ pivots.T, axis=1)[:, -_CELLS_PER_PICTURE:]
    return [positions[(nearest == pivot).any(axis=1)] for pivot in range(len(pivots))]
