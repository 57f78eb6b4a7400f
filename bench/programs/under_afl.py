"""Inputs per second under `afl-fuzz`: our variant against AFL++'s own ASan build."""

import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import aflpp, asiago
from bench.cache import scratch
from bench.machine import cores
from bench.process import BenchError, note, run
from bench.programs import seeds
from bench.programs.catalog import Built, Program, build
from bench.results import Raw, Results
from bench.table import Table, mean_ratio
from bench.toolchain import ASIAGO

DEFAULT_PROGRAMS = ("pngfix",)
#: A lower ratio fails the table.
LEAST_RATIO = 2.0
#: The sanitizer options that `afl-fuzz` sets for both sides apply only if these are unset.
_UNSET = [word for tool in ("A", "L", "M", "UB") for word in ("-u", f"{tool}SAN_OPTIONS")]


@dataclass(frozen=True)
class Options:
    runs: int = 30_000
    rounds: int = 3


def table(programs: list[Program], options: Options, results: Results) -> Table:
    header = ["Program", "Release", "AFL++ with ASan", "asiago's variant", "Ratio", "Stability"]
    out = Table(f"Inputs per second under afl-fuzz {aflpp.VERSION}", header)
    ratios = []
    for program in programs:
        try:
            key = (program, options, aflpp.VERSION, asiago.identity())
            raw = results.get(f"afl/{program.name}", key, partial(_measure, program, options))
        except BenchError as error:
            out.fail(program.name, error)
            continue
        peer, ours = (statistics.median(each["speed"] for each in raw[side]) for side in raw)
        ratios.append(ours / peer)
        cells = f"{peer:,.0f}", f"{ours:,.0f}", f"{ours / peer:.2f}x", raw["ours"][-1]["stability"]
        out.add(program.name, program.release, *cells)
        if ours < LEAST_RATIO * peer:
            out.notes.append(f"{program.name} is less than {LEAST_RATIO:g} times as fast.")
            out.failed = True
    out.notes.append(f"Geometric mean: {mean_ratio(ratios)}.")
    return out


def _measure(program: Program, options: Options) -> Raw:
    peer, captured = build(program, aflpp.toolchain("address")), build(program, ASIAGO)
    with scratch() as temporary:
        run([asiago.EXECUTABLE, "bundle", captured.executable, "--afl", "--out", temporary])
        ours = Built(Path(temporary, captured.executable.name), captured.arguments)
        raw: Raw = {"peer": [], "ours": []}
        for index in range(options.rounds):
            for side, built in (("peer", peer), ("ours", ours)):
                note(f"afl: {program.name}, {side}, round {index + 1}")
                raw[side].append(_fuzz(program, built, options.runs, seed=index + 1))
    return raw


def _fuzz(program: Program, built: Built, runs: int, seed: int) -> Raw:
    """On one core, by the clock, since the CPU time of a fork server's orphans is lost."""
    with scratch() as temporary:
        out, target = Path(temporary, "out"), [str(built.executable), *built.arguments]
        limits = ["-E", str(runs), "-s", str(seed)]
        command = aflpp.fuzz_command(seeds.folder(program), out, target, *limits)
        run(["env", *_UNSET, *command], cwd=Path(temporary), env=aflpp.ENV, core=cores()[0])
        figures = aflpp.statistics(out)
    return {
        "speed": float(figures["execs_per_sec"]),
        "execs": int(figures["execs_done"]),
        "stability": figures["stability"],
    }
