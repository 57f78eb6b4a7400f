"""Inputs per CPU second in live campaigns in which the sanitizer checks every input."""

from bench.library import Library
from bench.process import BenchError
from bench.results import Results
from bench.settings import Checks
from bench.table import Table, mean_ratio
from bench.versus import coverage
from bench.versus.campaigns import scores
from bench.versus.own import Asiago
from bench.versus.peers import AflPlusPlus, LibFuzzer
from bench.versus.task import Entrant, Task

#: Where shallow bugs abound, a peer's rate would be that of its restarts.
DEFAULT_LIBRARIES = (*coverage.DEFAULT_LIBRARIES, "lua_ubsan", "sqlite_fts", "sqlite_read", "woff2")
SECONDS = 30

#: Value profile and cmplog only lower a peer's rate, and SAND does not check every input.
ENTRANTS: list[Entrant] = [LibFuzzer(), AflPlusPlus(), Asiago(("--sanitize", "always"))]


def table(libraries: list[Library], seconds: int, results: Results) -> Table:
    header = ["Library", *(word for name in coverage.FUZZERS for word in (name, "Mean bytes"))]
    out, ratios = Table("Inputs per CPU second, live", [*header, "Over the faster peer"]), []
    for library in libraries:
        task = Task(library, Checks.of(library, leaks=False), seconds)
        try:
            every = [score for (score,) in scores(ENTRANTS, task, 1, results)]
        except BenchError as error:
            out.fail(library.name, error)
            continue
        *peers, own = rates = [score.inputs / score.cpu_s for score in every]
        ratios.append(own / max(peers))
        cells = []
        for rate, score in zip(rates, every, strict=True):
            cells += [f"{rate:,.0f}", f"{score.input_bytes / score.inputs:,.0f}"]
        out.add(library.name, *cells, f"{ratios[-1]:.2f}x")
    out.add("Geometric mean", *[""] * (len(header) - 1), mean_ratio(ratios))
    return out
