from itertools import permutations

import numpy as np
import pytest

from edgecnn.metrics.assignment import best_assignment


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (6, 6)])
def test_the_assignment_is_as_good_as_the_best_of_all(shape):
    random, rows = np.random.default_rng(0), np.arange(shape[0])
    for gains in (*random.normal(size=(20, *shape)), *random.integers(0, 3, (20, *shape)).astype(float)):
        found = best_assignment(gains)
        assert len(set(found)) == shape[0]
        best = max(gains[rows, columns].sum() for columns in permutations(range(shape[1]), shape[0]))
        assert gains[rows, found].sum() == pytest.approx(best)
