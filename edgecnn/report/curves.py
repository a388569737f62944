"""The coordinates of the report's charts, as shares of their width and height in percent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from edgecnn.parity.results import Check


@dataclass(frozen=True)
class Curve:
    points: list[tuple[float, float]]
    lowest: float
    highest: float


def curve(along: Sequence[float], values: Sequence[float], end: float) -> Curve:
    """The axis along runs from 0 to `end`, and the one up spans the values."""
    lowest, highest = min(values), max(values)
    span = highest - lowest
    heights = [(highest - value) / span if span else 0.5 for value in values]
    return Curve([(100 * x / end, 100 * y) for x, y in zip(along, heights, strict=True)], lowest, highest)


@dataclass(frozen=True)
class DropBar:
    """The bounds of a file's counted drop."""

    low: float
    high: float
    estimate: float | None
    """The upper bound of the expected drop, where a pass rests on that."""

    @classmethod
    def of(cls, check: Check, budget: float) -> Self | None:
        """None where the verdict has another reason, which a bar on the wrong side of the budget would belie."""
        passed = check.verdict == "pass"
        estimate = check.expected_drop_upper_bound if passed and check.evidence == "estimate" else None
        is_within = (check.drop_upper_bound if estimate is None else estimate) <= budget
        if check.evidence not in ("count", "estimate") or is_within != passed:
            return None
        return cls(check.drop_lower_bound or 0.0, check.drop_upper_bound, estimate)


@dataclass(frozen=True)
class DropAxis:
    """Wide enough for zero, the budget and every bar."""

    low: float
    high: float

    @classmethod
    def of(cls, bars: Sequence[DropBar], budget: float) -> Self:
        marks = [0.0, budget, *(mark for bar in bars for mark in (bar.low, bar.high, bar.estimate or 0.0))]
        margin = 0.22 * (max(marks) - min(marks))
        return cls(min(marks) - margin, max(marks) + margin)

    def at(self, drop: float) -> float:
        return round(100 * (drop - self.low) / (self.high - self.low), 2)
