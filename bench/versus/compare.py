"""Inputs per CPU second of two builds of asiago, or of two sets of flags, with paired seeds."""

import statistics
from dataclasses import dataclass

from bench.library import Library
from bench.process import BenchError
from bench.results import Results
from bench.settings import Checks
from bench.table import Table, mean_ratio, mean_with_interval
from bench.versus.campaigns import scores
from bench.versus.own import Asiago
from bench.versus.task import Task

SECONDS = 15
TRIALS = 3


@dataclass(frozen=True)
class Pair:
    base: Asiago
    new: Asiago
    seconds: int
    trials: int


def table(libraries: list[Library], pair: Pair, results: Results) -> Table:
    out = Table(
        "Inputs per CPU second, against a base", ["Library", "Base", "New", "New over base"]
    )
    groups: list[list[float]] = []
    for library in libraries:
        task = Task(library, Checks.of(library), pair.seconds)
        try:
            sides = scores([pair.base, pair.new], task, pair.trials, results)
        except BenchError as error:
            out.fail(library.name, error)
            continue
        base, new = rates = [[score.inputs / score.cpu_s for score in side] for side in sides]
        groups.append([after / before for before, after in zip(base, new, strict=True)])
        means = [f"{statistics.geometric_mean(side):,.0f}" for side in rates]
        out.add(library.name, *means, mean_ratio(groups[-1]))
    out.add("Geometric mean, with its 95% interval", "", "", mean_with_interval(groups))
    return out
