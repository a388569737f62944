"""What `train` tells of the data and its splits."""

from collections.abc import Iterator

import numpy as np

from edgecnn.data import Dataset
from edgecnn.data.groups import groups_in_classes
from edgecnn.data.joined import join
from edgecnn.data.split_policy import Splits

_MOST_LISTED, _SMALLEST_LISTED = 100, 20


def overview(dataset: Dataset, splits: Splits) -> Iterator[str]:
    names, parts = dataset.classes, (splits.train, splits.validation, splits.test)
    sizes = np.bincount(join(*dataset.splits()).classes, minlength=len(names))
    listed = range(len(names)) if len(names) <= _MOST_LISTED else np.argsort(sizes, kind="stable")[:_SMALLEST_LISTED]
    which = "" if len(names) <= _MOST_LISTED else f", with up to {sizes.max():,} images each. The smallest"
    yield f"{len(names):,} classes{which}: {', '.join(f'{names[n]} ({sizes[n]:,})' for n in listed)}."
    yield "{:,} images to train on, {:,} to validate and {:,} to test.".format(*map(len, parts))
    if copies := sizes.sum() - len(used := join(*parts)):
        yield f"{copies:,} copies of other images are left out, since they would flatter the score."
    if (groups := groups_in_classes(used).sum()) < len(used.distinct()):
        yield f"Counting each group of near-duplicates once, there are {groups:,} distinct pictures."
    for kind, part in (("validation", splits.validation), ("test", splits.test)):
        if shared := splits.are_near_duplicates(part).sum():
            yield (
                f"{shared:,} of the {len(part):,} {kind} images have near-duplicates among the training images, "
                "which flatter the accuracy on them."
            )
    untested = np.setdiff1d(range(len(names)), splits.test.classes)
    if dataset.test is None and len(untested):
        some = ", ".join(f"'{names[n]}'" for n in untested[:5]) + (
            f" and {len(untested) - 5:,} more" * (len(untested) > 5)
        )
        yield (
            f"The accuracy leaves out {some}: there are too few distinct pictures to hold any out for testing. "
            "Add pictures from other scenes or days."
        )
