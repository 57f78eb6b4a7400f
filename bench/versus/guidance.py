"""Time to bug with a trace to steer by, and with all sanitizers in one campaign."""

from dataclasses import replace
from pathlib import Path

from bench import reports
from bench.build import build
from bench.cache import CACHE, digest, once
from bench.library import Bug, Library
from bench.process import BenchError, run
from bench.results import Results
from bench.table import Table, mean_ratio
from bench.toolchain import stock
from bench.versus.bugs import Options
from bench.versus.campaigns import scores
from bench.versus.own import Asiago
from bench.versus.task import Task
from bench.versus.times import Times


def directed(libraries: list[Library], options: Options, results: Results) -> Table:
    header = ["Library", "Undirected: median", "Trials", "`--stack`: median", "Trials", "Ratio"]
    out, ratios = Table("Seconds to the bug, given its trace", header), []
    for bug, task in _hunts(libraries, options):
        try:
            entrants = [Asiago(), Asiago(("--stack", str(_trace(bug, task))))]
            every = scores(entrants, task, options.trials, results)
        except BenchError as error:
            out.fail(task.library.name, error)
            continue
        plain, steered = (Times.of(each, options.cap_s) for each in every)
        ratios.append(plain.median / steered.median)
        cells = [str(plain), plain.listed(), str(steered), steered.listed()]
        out.add(task.library.name, *cells, f"{ratios[-1]:.2f}x")
    out.add("Geometric mean", "", "", "", "", mean_ratio(ratios))
    return out


def together(libraries: list[Library], options: Options, results: Results) -> Table:
    out = Table(
        "Seconds to the bug with `--sanitizers all`", ["Library", "Bug", "Median", "Trials"]
    )
    for bug, task in _hunts(libraries, options):
        checks = replace(task.checks, sanitizer="all", leaks=True, asan_options="")
        try:
            (trials,) = scores([Asiago()], replace(task, checks=checks), options.trials, results)
        except BenchError as error:
            out.fail(task.library.name, error)
            continue
        times = Times.of(trials, options.cap_s)
        out.add(task.library.name, bug.kind, str(times), times.listed())
    return out


def _hunts(libraries: list[Library], options: Options) -> list[tuple[Bug, Task]]:
    return [(each.bug, Task.hunt(each, each.bug, options.cap_s)) for each in libraries if each.bug]


def _trace(bug: Bug, task: Task) -> Path:
    """What the plain build prints for the library's repro. The campaigns never see the repro."""
    library = task.library
    peer = build(library, stock(bug.sanitizer))
    if not library.repros:
        raise BenchError(f"{library.name} has no repro to make a trace from")

    def make(folder: Path) -> None:
        log = run([peer, *library.repros], cwd=folder, env=task.checks.env(), accept=None)
        report = reports.parse(log.stderr)
        if report is None or not report.is_of(bug):
            raise BenchError(f"the repro does not show the bug:\n{log.stderr[-2000:]}")
        (folder / "trace.txt").write_text(log.stderr)

    return once(CACHE / "traces" / f"{library.name}-{digest(peer)}", make) / "trace.txt"
