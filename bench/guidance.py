"""Time to bug with a trace to steer by, and with all sanitizers in one campaign."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import asiago, reports
from bench.bugs import Hunt, Options, checks_for, summary, trial
from bench.build import build
from bench.cache import CACHE, digest, once
from bench.library import Library
from bench.machine import on_all_cores
from bench.process import BenchError, run
from bench.results import Results
from bench.table import Table, mean_ratio
from bench.toolchain import ASIAGO, stock

Times = list[float | None]


def directed(libraries: list[Library], options: Options, results: Results) -> Table:
    header = ["Library", "Undirected: median", "Trials", "`--stack`: median", "Trials", "Ratio"]
    out, ratios = Table("Seconds to the bug, given its trace", header), []
    for hunt in _hunts(libraries, options):
        try:
            flags = [(), ("--stack", str(_trace(hunt)))]
            plain, steered = _times(hunt, flags, options.trials, results)
        except BenchError as error:
            out.fail(hunt.library.name, error)
            continue
        ratios.append(_median(plain, hunt.cap_s) / _median(steered, hunt.cap_s))
        cells = [*summary(plain, hunt.cap_s), *summary(steered, hunt.cap_s)]
        out.add(hunt.library.name, *cells, f"{ratios[-1]:.2f}x")
    out.add("Geometric mean", "", "", "", "", mean_ratio(ratios))
    return out


def together(libraries: list[Library], options: Options, results: Results) -> Table:
    out = Table(
        "Seconds to the bug with `--sanitizers all`", ["Library", "Bug", "Median", "Trials"]
    )
    for hunt in _hunts(libraries, options):
        checks = replace(hunt.checks, sanitizer="all", leaks=True, asan_options="")
        try:
            (times,) = _times(replace(hunt, checks=checks), [()], options.trials, results)
        except BenchError as error:
            out.fail(hunt.library.name, error)
            continue
        out.add(hunt.library.name, hunt.bug.kind, *summary(times, hunt.cap_s))
    return out


def _hunts(libraries: list[Library], options: Options) -> list[Hunt]:
    return [
        Hunt(library, library.bug, checks_for(library, library.bug), options.cap_s)
        for library in libraries
        if library.bug
    ]


def _median(times: Times, cap_s: int) -> float:
    return statistics.median(cap_s if each is None else each for each in times)


def _times(
    hunt: Hunt, set_ups: Sequence[Sequence[str]], trials: int, results: Results
) -> list[Times]:
    """For each list of flags, the time of each trial."""
    own = build(hunt.library, ASIAGO)
    asiago.derive_variants(own, hunt.checks, hunt.library.seed_folder)

    def seconds(flags: Sequence[str], seed: int, core: int) -> float | None:
        depends_on = (hunt.inputs, own, asiago.identity(), flags)
        measure = partial(trial, hunt, own, seed, flags, core)
        raw = results.get(f"guidance/{hunt.library.name}-{seed}", depends_on, measure)
        found: float | None = raw["seconds"]
        return found

    seeds = range(1, trials + 1)
    times = on_all_cores(partial(seconds, flags, seed) for flags in set_ups for seed in seeds)
    return [times[start : start + trials] for start in range(0, len(times), trials)]


def _trace(hunt: Hunt) -> Path:
    """What the plain build prints for the library's repro. The campaigns never see the repro."""
    peer = build(hunt.library, stock(hunt.bug.sanitizer))
    if not hunt.library.repros:
        raise BenchError(f"{hunt.library.name} has no repro to make a trace from")

    def make(folder: Path) -> None:
        log = run([peer, *hunt.library.repros], cwd=folder, env=hunt.checks.env(), accept=None)
        report = reports.parse(log.stderr)
        if report is None or not report.is_of(hunt.bug):
            raise BenchError(f"the repro does not show the bug:\n{log.stderr[-2000:]}")
        (folder / "trace.txt").write_text(log.stderr)

    return once(CACHE / "traces" / f"{hunt.library.name}-{digest(peer)}", make) / "trace.txt"
