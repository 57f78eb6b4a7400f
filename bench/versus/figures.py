"""The figures that follow from trials. A ratio above 1 favours the first side."""

import math
import random
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean

from bench.versus import judge
from bench.versus.trial import Record

#: Shorter times count as this, since they tell more of starting a process than of a search.
FLOOR_S = 0.1
#: With fewer trials than this, resampling them says nothing.
_ENOUGH_TRIALS = 3
_RESAMPLES, _DRAWS = 200, 2000


@dataclass(frozen=True)
class Score:
    """A trial's record, with its errors by cause."""

    record: Record
    seconds: int
    found: dict[str, float]

    @property
    def rate(self) -> float:
        return self.record.inputs / self.record.cpu_s

    def branches(self, by_s: float = math.inf) -> int:
        return max((count for at_s, count in self.record.branches if at_s <= by_s), default=0)

    def reaches(self, branches: float) -> float | None:
        return next((at_s for at_s, count in self.record.branches if count >= branches), None)

    @property
    def known_bug(self) -> float | None:
        return min((error.at_s for error in self.record.errors if error.known), default=None)


#: One fuzzer's trials on one library, by seed.
Side = Sequence[Score]
#: Compares a side with the best of its rivals. None says that there is nothing to compare.
Ratio = Callable[[Side, Sequence[Side]], float | None]


def scores(sides: Sequence[Sequence[Record]], seconds: int) -> list[Side]:
    found = iter(judge.causes([record.errors for side in sides for record in side]))
    return [[Score(record, seconds, next(found)) for record in side] for side in sides]


def typical(times: Iterable[float | None], seconds: int) -> float:
    """The geometric mean, in which a miss counts as the trial's length.

    Both sides are cut off alike, so that pulls a ratio toward 1 and favours neither.
    """
    return geometric_mean(seconds if each is None else max(each, FLOOR_S) for each in times)


def rate(side: Side) -> float:
    return geometric_mean(score.rate for score in side)


def branches(side: Side) -> float:
    return fmean(score.branches() for score in side)


def time_to(side: Side, cause: str) -> float:
    return typical((score.found.get(cause) for score in side), side[0].seconds)


def time_to_known_bug(side: Side) -> float:
    return typical((score.known_bug for score in side), side[0].seconds)


def causes(sides: Iterable[Side]) -> list[str]:
    return sorted({cause for side in sides for score in side for cause in score.found})


def faster(ours: Side, rivals: Sequence[Side]) -> float:
    return rate(ours) / max(map(rate, rivals))


def more_branches(ours: Side, rivals: Sequence[Side]) -> float | None:
    return branches(ours) / best if (best := max(map(branches, rivals))) else None


def coverage_sooner(ours: Side, rivals: Sequence[Side]) -> float | None:
    """The trials' length over our time to the best rival's final coverage.

    A trial that never gets there scores below 1: the share of the length in which the rival got
    as far as that trial did in all of it.
    """
    best, seconds = max(rivals, key=branches), ours[0].seconds
    if not (goal := branches(best)):
        return None

    def of(score: Score) -> float:
        if (at_s := score.reaches(goal)) is not None:
            return seconds / max(at_s, FLOOR_S)
        return typical((each.reaches(score.branches()) for each in best), seconds) / seconds

    return geometric_mean(map(of, ours))


def errors_sooner(chosen: Callable[[float, float], bool]) -> Ratio:
    """Over the causes that anyone found and that are `chosen` by our time and the best rival's."""

    def ratio(ours: Side, rivals: Sequence[Side]) -> float | None:
        if not (every := causes([ours, *rivals])):
            return None
        best = min(
            ([time_to(side, cause) for cause in every] for side in rivals), key=geometric_mean
        )
        pairs = zip((time_to(ours, cause) for cause in every), best, strict=True)
        ratios = [theirs / own for own, theirs in pairs if chosen(own, theirs)]
        return geometric_mean(ratios) if ratios else None

    return ratio


def known_bug_sooner(ours: Side, rivals: Sequence[Side]) -> float | None:
    if all(score.known_bug is None for side in [ours, *rivals] for score in side):
        return None
    return min(map(time_to_known_bug, rivals)) / time_to_known_bug(ours)


@dataclass(frozen=True)
class Estimate:
    value: float
    #: The value in each resample.
    draws: Sequence[float]
    #: Enough was resampled for an interval.
    firm: bool

    def __str__(self) -> str:
        if not self.firm:
            return f"{self.value:.2f}x"
        low, *_, high = statistics.quantiles(self.draws, n=40, method="inclusive")
        return f"{self.value:.2f}x ({low:.2f} to {high:.2f})"


def estimate(ratio: Ratio, sides: Sequence[Side]) -> Estimate | None:
    """Of one library. Each resample chooses its best rival and its causes anew."""
    if (value := ratio(sides[0], sides[1:])) is None:
        return None
    draws = []
    for draw in range(_RESAMPLES):
        # Equal dice draw equal seeds, which keeps the pairs together.
        ours, *rivals = (random.Random(draw).choices(side, k=len(side)) for side in sides)
        if (drawn := ratio(ours, rivals)) is not None:
            draws.append(drawn)
    return Estimate(value, draws or [value], min(map(len, sides)) >= _ENOUGH_TRIALS)


def mean(libraries: Sequence[Estimate]) -> Estimate | None:
    """Each library weighs the same. The libraries are resampled, and then each one's trials."""
    if len(libraries) < 2:
        return next(iter(libraries), None)
    dice = random.Random(0)
    draws = [
        geometric_mean(
            dice.choice(each.draws) for each in dice.choices(libraries, k=len(libraries))
        )
        for _ in range(_DRAWS)
    ]
    return Estimate(geometric_mean(each.value for each in libraries), draws, firm=True)
