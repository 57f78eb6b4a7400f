"""Statistics of the times that trials took. A miss counts as the cap."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bench.versus.task import Score


@dataclass(frozen=True)
class Times:
    #: None is a miss.
    trials: Sequence[float | None]
    cap_s: int

    @staticmethod
    def of(scores: Sequence[Score], cap_s: int) -> "Times":
        return Times([score.seconds for score in scores], cap_s)

    @property
    def values(self) -> list[float]:
        return [self.cap_s if each is None else each for each in self.trials]

    @property
    def found(self) -> int:
        return sum(each is not None for each in self.trials)

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def __str__(self) -> str:
        """The median, as a lower bound if it rests on a miss, and how many trials missed."""
        bound = ">" if 2 * self.found <= len(self.trials) else ""
        missed = len(self.trials) - self.found
        digits = 2 if self.median < 10 else 0
        return f"{bound}{self.median:.{digits}f}" + (f" ({missed} missed)" if missed else "")

    def listed(self) -> str:
        return ", ".join(
            f">{self.cap_s}" if each is None else f"{each:.2f}" for each in self.trials
        )


def a12(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Vargha and Delaney's chance that a trial of ours is the shorter, a tie counting half."""
    wins = sum((a < b) + (a == b) / 2 for a in ours for b in theirs)
    return wins / (len(ours) * len(theirs))


def mann_whitney_p(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Two-sided and exact, also with ties: the share of splits with so uneven a sum of ranks."""
    pool = [*ours, *theirs]
    # Twice the mean rank of each value's ties, which is a whole number.
    ranks = [2 * sum(other < each for other in pool) + pool.count(each) + 1 for each in pool]
    splits = Counter({(0, 0): 1})
    for rank in ranks:
        for (size, total), ways in list(splits.items()):
            if size < len(ours):
                splits[size + 1, total + rank] += ways
    even = len(ours) * (len(pool) + 1)
    seen = abs(sum(ranks[: len(ours)]) - even)
    extreme = (
        ways
        for (size, total), ways in splits.items()
        if size == len(ours) and abs(total - even) >= seen
    )
    return sum(extreme) / math.comb(len(pool), len(ours))
