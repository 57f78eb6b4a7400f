"""The commands that run trials."""

import argparse
import math
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import reports
from bench.arguments import Commands, command, count, subjects
from bench.cache import CACHE, digest, once
from bench.library import Library
from bench.process import BenchError, run
from bench.results import Results
from bench.table import Table
from bench.toolchain import EXECUTABLES
from bench.versus import figures, schedule, start_up
from bench.versus.fuzzers import (
    DEFAULT_PEERS,
    PEERS,
    Asiago,
    Fuzzer,
    Subject,
    checks_of,
    peer_build,
)
from bench.versus.tables import Comparison, Row
from bench.versus.trial import Record, Trial

#: What each command runs without names.
DEFAULTS = {
    "versus": ["set-aside", "tuning"],
    "compare": ["tuning"],
    "directed": ["libraw", "libxml2", "sqlite_fts", "zstd"],
    "start-up": ["libtiff"],
}


def declare(commands: Commands) -> None:
    def declared(name: str, does: str) -> argparse.ArgumentParser:
        return command(commands, name, does, f"libraries (default: {' '.join(DEFAULTS[name])})")

    def trials(sub: argparse.ArgumentParser, seconds: int, seeds: int, minutes: float) -> None:
        count(sub, "--seconds", seconds, "CPU seconds of each trial")
        count(sub, "--trials", seeds, "seeds, each of which every side runs")
        does = "start no trial that would end later; 0 shows what is kept (default: %(default)s)"
        sub.add_argument("--minutes", type=float, default=minutes, metavar="N", help=does)
        sub.add_argument("--flags", type=shlex.split, default=[], help="for this build's trials")
        sub.add_argument("--each-error", action="store_true", help="list the time to each error")

    def base(sub: argparse.ArgumentParser) -> None:
        does = "the folder of the base's executables (default: this build)"
        sub.add_argument("--base", type=Path, default=EXECUTABLES, metavar="DIR", help=does)

    sub = declared("versus", "rates, coverage and bugs against libFuzzer and AFL++")
    trials(sub, 60, 3, math.inf)
    count(sub, "--peer-trials", None, "how many of the seeds the peers run")
    does = f"default: {' '.join(DEFAULT_PEERS)}"
    sub.add_argument("--peers", nargs="+", choices=PEERS, default=DEFAULT_PEERS, help=does)
    sub.add_argument("--only", choices=("asiago", "peers"), help="run one side")
    sub.add_argument("--plot", type=Path, metavar="FILE", help="draw coverage over time, as SVG")

    sub = declared("compare", "the same against another build or other flags, with paired seeds")
    trials(sub, 20, 5, 19)
    base(sub)
    sub.add_argument("--base-flags", type=shlex.split, default=[], help="for the base's trials")

    trials(declared("directed", "time to a known bug, with its trace and without"), 60, 5, math.inf)
    base(declared("start-up", "CPU time before the first input, from an empty cache"))


def tables(arguments: argparse.Namespace, results: Results) -> Iterator[Table]:
    chosen = subjects(arguments.names or DEFAULTS[arguments.command])
    if arguments.command == "start-up":
        base = Asiago((), arguments.base.resolve(), "Base")
        builds = [Asiago()] if base.executables == EXECUTABLES else [Asiago(), base]
        yield start_up.table(chosen, builds, results)
        return
    sides = {subject: _sides(arguments, subject) for subject in chosen}
    comparison, failures = _measure(arguments, sides, results)
    if arguments.command == "directed":
        yield comparison.known_bugs(comparison.rows)
    else:
        yield from (table for table in comparison.tables() if table.rows)
    if arguments.each_error:
        yield comparison.each_error()
    if getattr(arguments, "plot", None):
        arguments.plot.write_text(comparison.curves())
    if failures.rows:
        yield failures


def _sides(arguments: argparse.Namespace, subject: Subject) -> list[tuple[Fuzzer, int]]:
    """Each fuzzer with its number of trials, ours first."""
    own, trials = Asiago(tuple(arguments.flags)), arguments.trials
    if arguments.command == "compare":
        base = Asiago(tuple(arguments.base_flags), arguments.base.resolve(), "Base")
        if base.identity == own.identity:
            raise BenchError("both sides are the same: give --base, --base-flags or --flags")
        return [(own, trials), (base, trials)]
    if arguments.command == "directed":
        steered = Asiago((*own.flags, "--stack", str(_trace(subject))), name="`--stack`")
        return [(steered, trials), (Asiago(own.flags, name="Undirected"), trials)]
    peers = [(PEERS[name], arguments.peer_trials or trials) for name in arguments.peers]
    if arguments.only == "peers":
        return peers
    return [(own, trials), *([] if arguments.only else peers)]


def _measure(
    arguments: argparse.Namespace,
    sides: dict[Subject, list[tuple[Fuzzer, int]]],
    results: Results,
) -> tuple[Comparison, Table]:
    """With the table of what is missing from it."""
    seconds, until_bug = arguments.seconds, arguments.command == "directed"
    planned = {
        subject: [
            [Trial(fuzzer, subject, seed + 1, seconds, until_bug) for seed in range(trials)]
            for fuzzer, trials in fuzzers
        ]
        for subject, fuzzers in sides.items()
    }
    # Seed by seed, so that drift and a short budget hit all sides alike.
    every = [trial for each in planned.values() for side in each for trial in side]
    done = schedule.run(sorted(every, key=lambda trial: trial.seed), results, arguments.minutes)

    def records(side: Sequence[Trial]) -> list[Record]:
        return [each for each in map(done.get, side) if isinstance(each, Record)]

    rows, failures = [], Table("Not measured", ["What", "Why"])
    for trial, error in done.items():
        if isinstance(error, BenchError):
            failures.fail(str(trial), error)
    for subject, trials in planned.items():
        if all(kept := list(map(records, trials))):
            set_aside = isinstance(subject, Library) and subject.set_aside
            rows.append(Row(subject.name, set_aside, figures.scores(kept, seconds)))
        else:
            failures.add(subject.name, "a side has no trial")
            failures.failed = True
    names = [fuzzer.name for fuzzer, _ in next(iter(sides.values()))]
    return Comparison(names, rows, seconds, not getattr(arguments, "only", None)), failures


def _trace(subject: Subject) -> Path:
    """What the plain build prints for the library's repro. No trial sees the repro itself."""
    if not (isinstance(subject, Library) and subject.bug and subject.repros):
        raise BenchError(f"{subject.name} has no repro to make a trace from")
    plain, bug, repros = peer_build(subject), subject.bug, subject.repros

    def make(folder: Path) -> None:
        log = run([plain, *repros], cwd=folder, env=checks_of(subject).env(), accept=None)
        report = reports.parse(log.stderr)
        if report is None or not report.is_of(bug):
            raise BenchError(f"the repro does not show the bug:\n{log.stderr[-2000:]}")
        (folder / "trace.txt").write_text(log.stderr)

    return once(CACHE / "traces" / f"{subject.name}-{digest(plain)}", make) / "trace.txt"
