"""Time to bug with one part of asiago turned off."""

from collections.abc import Sequence

from bench.library import Library
from bench.process import BenchError
from bench.results import Results
from bench.table import Table, mean_ratio
from bench.versus.bugs import Options
from bench.versus.campaigns import scores
from bench.versus.own import Asiago
from bench.versus.task import Task
from bench.versus.times import Times

_SEARCH = ("guidance", "pruning", "dynamic-cfg", "taint", "margin")
PARTS = {part: ("--without", part) for part in _SEARCH} | {
    "lazy-sanitizing": ("--sanitize", "always"),
    "reset": ("--reset", "fork"),
    "metadata": ("--metadata", "stock"),
}


def table(
    libraries: list[Library], parts: Sequence[str], options: Options, results: Results
) -> Table:
    out = Table("Seconds to the bug without a part", ["Library", "Whole", *parts])
    entrants = [Asiago(), *(Asiago(PARTS[part]) for part in parts)]
    ratios: list[list[float]] = []
    for library in libraries:
        if library.bug is None:
            continue
        try:
            task = Task.hunt(library, library.bug, options.cap_s)
            every = scores(entrants, task, options.trials, results)
        except BenchError as error:
            out.fail(library.name, error)
            continue
        whole, *others = (Times.of(each, options.cap_s) for each in every)
        ratios.append([times.median / whole.median for times in others])
        out.add(library.name, str(whole), *map(str, others))
    out.add("Over the whole", "", *map(mean_ratio, zip(*ratios, strict=True)))
    out.notes.insert(0, f"Medians of {options.trials} trials, and their ratios' geometric mean.")
    return out
