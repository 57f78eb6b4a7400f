"""Markdown tables, and the means under them."""

import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Table:
    title: str
    header: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: Something was not measured, or a check did not hold.
    failed: bool = False

    def add(self, *cells: str) -> None:
        self.rows.append([*cells, *[""] * (len(self.header) - len(cells))])

    def fail(self, name: str, error: Exception) -> None:
        """Keeps a row that could not be measured in sight, beside the mean that lacks it."""
        self.add(name, "failed")
        self.notes.append(f"{name} failed and is in no mean:\n\n```\n{error}\n```")
        self.failed = True

    def __str__(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        return "\n\n".join([f"## {self.title}", body, *self.notes]) + "\n"


def mean_ratio(ratios: Sequence[float]) -> str:
    """The geometric mean, as a factor."""
    return f"{statistics.geometric_mean(ratios):.2f}x" if ratios else "n/a"


def mean_with_interval(groups: Sequence[Sequence[float]]) -> str:
    """The geometric mean of ratios, in which each group weighs the same, with its 95% interval.

    The interval is a bootstrap over the groups and the ratios within each.
    """
    if not groups:
        return "n/a"
    logs, dice = [[math.log(ratio) for ratio in group] for group in groups], random.Random(0)

    def mean(of: Sequence[Sequence[float]]) -> float:
        return math.exp(statistics.fmean(map(statistics.fmean, of)))

    draws = [
        mean([dice.choices(group, k=len(group)) for group in dice.choices(logs, k=len(logs))])
        for _ in range(2000)
    ]
    low, *_, high = statistics.quantiles(draws, n=40)
    return f"{mean(logs):.2f}x ({low:.2f} to {high:.2f})"


def mean_overhead(ratios: Sequence[float]) -> str:
    """The geometric mean of the ratios, less one. A mean of percentages breaks down near zero."""
    return f"{statistics.geometric_mean(ratios) - 1:+.0%}" if ratios else "n/a"
