"""The assignment problem. SciPy solves it too, but is as large as the rest of a light install."""

import numpy as np
from numpy.typing import NDArray


def best_assignment(gains: NDArray[np.float64]) -> NDArray[np.intp]:
    """A column of its own for each row, with the greatest sum of gains. By shortest augmenting paths."""
    rows, columns = gains.shape
    prices, owners = np.zeros(columns), np.full(columns, -1)
    for row in range(rows):
        costs, came_from = prices - gains[row], np.full(columns, -1)
        reached = np.zeros(columns, bool)
        while owners[column := int(np.where(reached, np.inf, costs).argmin())] >= 0:
            reached[column] = True
            onward = prices - gains[owners[column]]
            onward += costs[column] - onward[column]
            cheaper = ~reached & (onward < costs)
            costs[cheaper], came_from[cheaper] = onward[cheaper], column
        prices[reached] += costs[column] - costs[reached]
        while (previous := came_from[column]) >= 0:
            owners[column], column = owners[previous], previous
        owners[column] = row
    return np.argsort(np.where(owners < 0, rows, owners), kind="stable")[:rows]
