"""The coordinates of the report's charts, as shares of their width and height in percent."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgecnn.parity.results import Check


@dataclass(frozen=True)
class Curve:
    points: list[tuple[float, float]]
    lowest: float
    highest: float


def curve(steps: Sequence[int], values: Sequence[float]) -> Curve:
    lowest, highest = min(values), max(values)
    span = highest - lowest
    heights = [(highest - value) / span if span else 0.5 for value in values]
    return Curve([(100 * step / steps[-1], 100 * y) for step, y in zip(steps, heights, strict=True)], lowest, highest)


@dataclass(frozen=True)
class DropAxis:
    """Wide enough for zero, the budget and every file's interval."""

    low: float
    high: float

    @classmethod
    def of(cls, checks: Sequence[Check], budget: float) -> "DropAxis":
        marks = [0.0, budget, *(bound for c in checks for bound in (c.drop_lower_bound or 0.0, c.drop_upper_bound))]
        marks += [check.expected_drop_upper_bound or 0.0 for check in checks if check.evidence == "estimate"]
        margin = 0.15 * (max(marks) - min(marks))
        return cls(min(marks) - margin, max(marks) + margin)

    def at(self, drop: float) -> float:
        return round(100 * (drop - self.low) / (self.high - self.low), 2)
