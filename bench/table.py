"""Markdown tables, and the means under them."""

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


def mean_overhead(ratios: Sequence[float]) -> str:
    """The geometric mean of the ratios, less one. A mean of percentages breaks down near zero."""
    return f"{statistics.geometric_mean(ratios) - 1:+.0%}" if ratios else "n/a"
