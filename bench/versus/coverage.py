"""Coverage at equal time, against each peer's best set-up."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path

from bench.library import Library
from bench.process import BenchError
from bench.results import Results
from bench.settings import Checks
from bench.table import Table
from bench.versus import plot
from bench.versus.campaigns import scores
from bench.versus.own import Asiago
from bench.versus.pilot import Pilot
from bench.versus.task import Score, Task

DEFAULT_LIBRARIES = ("expat", "pcre", "re2", "libxml2", "freetype_ttf")
FUZZERS = ("libFuzzer", "AFL++", "asiago")

#: When coverage is measured, as parts of a campaign's length.
SAMPLES = (1 / 120, 1 / 40, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)


@dataclass(frozen=True)
class Options:
    seconds: int = 120
    trials: int = 3
    pilot: Pilot = field(default_factory=Pilot)
    #: Where to draw the curves, as SVG.
    plot: Path | None = None

    @property
    def samples(self) -> tuple[float, ...]:
        return tuple(part * self.seconds for part in SAMPLES)


def task(library: Library, options: Options) -> Task:
    """No leaks are looked for: AFL++ does not, and libFuzzer would stop at each."""
    return Task(library, Checks.of(library, leaks=False), options.seconds, samples=options.samples)


def table(libraries: list[Library], options: Options, results: Results) -> Table:
    header = ["Library", *FUZZERS, "Over the best peer", "In regions"]
    out = Table(f"Branches covered after {options.seconds} s", header)
    leads: list[list[float]] = []
    panels = {}
    for library in libraries:
        try:
            entrants = [*options.pilot.choose(task(library, options), results), Asiago()]
            every = scores(entrants, task(library, options), options.trials, results)
        except BenchError as error:
            out.fail(library.name, error)
            continue
        branches, regions = (
            [_curve(each, unit) for each in every] for unit in ("branches", "regions")
        )
        panels[library.name] = dict(zip(FUZZERS, branches, strict=True))
        leads.append([_lead(branches), _lead(regions)])
        cells = [
            ": ".join([*entrant.name.split(", ", 1)[1:], f"{curve[-1]:,.0f}"])
            for entrant, curve in zip(entrants, branches, strict=True)
        ]
        out.add(library.name, *cells, *(f"{lead:+.1%}" for lead in leads[-1]))
    means = (f"{statistics.mean(column):+.1%}" for column in zip(*leads, strict=True))
    out.add("Mean", "", "", "", *means)
    out.notes.insert(0, f"Medians of {options.trials} trials.")
    if options.plot:
        options.plot.write_text(plot.curves(options.samples, panels))
    return out


def _curve(trials: list[Score], unit: str) -> list[float]:
    samples = zip(*(score.coverage for score in trials), strict=True)
    return [statistics.median(counts[unit] for counts in sample) for sample in samples]


def _lead(curves: list[list[float]]) -> float:
    *peers, own = (curve[-1] for curve in curves)
    return own / max(peers) - 1
