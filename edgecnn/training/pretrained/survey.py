"""One pass of the pretrained backbone over all the pictures. Groups, choices and suspect labels are read off it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from edgecnn.data import Dataset, Split
from edgecnn.data.cache import remembered
from edgecnn.data.examples import Examples
from edgecnn.data.joined import join
from edgecnn.data.split import Indices, Pixels
from edgecnn.data.storage import chunks_of, collect, rows_of
from edgecnn.listener import Listener
from edgecnn.models.backbones import BACKBONES, WHOLE_BACKBONE
from edgecnn.training.pretrained.head import Features
from edgecnn.training.pretrained.likeness import near_duplicates
from edgecnn.training.pretrained.weights import checksum, prepare_weights
from edgecnn_runtime.card import Preprocessing, Shape

# The same for every recipe, so that the groups, and so the splits, depend on the data alone.
SURVEY_SIDE = 192
# Earlier stages see only edges and colours.
_FIRST_STAGE = 2


@dataclass(frozen=True, eq=False)
class Survey:
    dataset: Dataset
    """With its groups."""
    pictures: Split
    """All of them, in the order of the rows below."""
    images: Pixels
    """Each is whole, and stretched to a square."""
    features: Features
    """The averages of the backbone's stages, each stage scaled to the same spread."""
    last_stage: int
    """The column where it begins. It tells things, and the others tell scenes too."""
    features_of: Callable[[Pixels], Features]
    """For other views of the pictures."""

    @classmethod
    def of(cls, dataset: Dataset, weights: str | None, listener: Listener, side: int = SURVEY_SIDE) -> Self:
        backbone, pictures = BACKBONES[WHOLE_BACKBONE], join(*dataset.splits())
        prepare_weights(backbone, weights, listener)
        listener.working(f"Reading {dataset.source}")
        images = pictures.pixels((side, side, dataset.channels), adapt=True)
        listener.working("Looking at the pictures")
        from edgecnn.training.pretrained.layers import stage_averages

        averages_of = stage_averages(backbone, weights, dataset.channels)
        ends = np.cumsum([stage.shape[1] for stage in averages_of(images[:1])])

        def averages(rows: Indices) -> Features:
            return np.concatenate(averages_of(images if len(rows) == len(images) else _some(images, rows)), axis=1)

        kind = f"features {images.shape[1:]} {checksum(backbone, weights)}"
        found = remembered(kind, pictures.digests, np.float32, averages)
        *scenes, things = stages = np.split(found, ends[:-1], axis=1)[_FIRST_STAGE:]
        scales = [1 / (stage.std(axis=0).mean() + 1e-6) for stage in stages]

        def joined(stages: list[Features]) -> Features:
            return np.concatenate([stage * scale for stage, scale in zip(stages, scales, strict=True)], axis=1)

        features = joined(stages)
        splits = np.concatenate([np.full(len(split), number) for number, split in enumerate(dataset.splits())])
        dataset = dataset.grouped(links=near_duplicates(np.concatenate(scenes, axis=1), pictures.classes, splits))
        return cls(
            dataset,
            join(*dataset.splits()),
            images,
            features,
            features.shape[1] - things.shape[1],
            lambda views: joined(averages_of(views)[_FIRST_STAGE:]),
        )

    def rows(self, pictures: Split) -> Indices:
        return np.array([self._rows[digest] for digest in pictures.digests.tolist()], np.int64)

    def read(self, pictures: Split, shape: Shape, preprocessing: Preprocessing) -> Examples:
        """They are decoded again only for another size or framing."""
        if (shape, preprocessing) != (self.images.shape[1:], "resize"):
            return Examples(self.dataset.classes, pictures, pictures.pixels(shape, preprocessing, adapt=True))
        return Examples(self.dataset.classes, pictures, _some(self.images, self.rows(pictures)))

    @cached_property
    def _rows(self) -> dict[int, int]:
        return {digest: row for row, digest in enumerate(self.pictures.digests.tolist())}


def _some(images: Pixels, rows: Indices) -> Pixels:
    chunks = (rows_of(images, rows[chunk]) for chunk in chunks_of(len(rows), images.shape[1:]))
    return collect(chunks, images.shape[1:], images.dtype)
