"""Time and page faults per input for each program, under each kind of metadata and reset."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import asiago
from bench.cache import files_in, link_into, scratch
from bench.machine import cores
from bench.process import BenchError, note
from bench.programs.catalog import Program, build
from bench.programs.replay import COUNT, fork_server, record
from bench.results import Raw, Results
from bench.settings import Checks
from bench.table import Table, mean_overhead, mean_ratio
from bench.toolchain import ASIAGO, stock

#: With more of its inputs reported, a row would time the reports, or a biased remainder.
MOST_REPORTED = 0.1


@dataclass(frozen=True)
class Mode:
    name: str
    title: str
    sanitizer: str
    #: asiago's options; None is the plain clang build under the fork server.
    options: tuple[str, ...] | None = None


_FORK = ("--reset", "fork")
MODES = (
    Mode("none", "No sanitizer", "none"),
    Mode("coverage", "Coverage only", "none", _FORK),
    Mode("stock", "Stock ASan", "address"),
    Mode("tree", "Tree", "address", ("--metadata", "tree", *_FORK)),
    Mode("min-shadow", "Min-shadow", "address", ("--metadata", "min-shadow", *_FORK)),
    Mode("switching", "Switching", "address", ("--metadata", "auto", *_FORK)),
    Mode("reset", "Reset", "address", ("--reset", "snapshot")),
    Mode("stock-msan", "Stock MSan", "memory"),
    Mode("msan", "Our MSan", "memory", _FORK),
)


@dataclass(frozen=True)
class Options:
    inputs: int = COUNT
    rounds: int = 1
    modes: tuple[Mode, ...] = MODES


@dataclass(frozen=True)
class Cost:
    """Per input."""

    microseconds: float
    page_faults: float


def tables(programs: list[Program], options: Options, results: Results) -> list[Table]:
    titles = [mode.title for mode in options.modes]
    times = Table("CPU microseconds per input", ["Program", "Release", "Inputs", *titles])
    faults = Table("Page faults per input", ["Program", *titles])
    rows = []
    for program in programs:
        try:
            inputs = files_in(record(program) / "inputs")[: options.inputs]
            row = _row(program, inputs, options, results, times.notes)
        except BenchError as error:
            times.fail(program.name, error)
            continue
        rows.append(row)
        costs = [row.get(mode.name) for mode in options.modes]
        cells = (f"{cost.microseconds:,.1f}" if cost else "n/a" for cost in costs)
        times.add(program.name, program.release, str(len(inputs)), *cells)
        faults.add(program.name, *(f"{cost.page_faults:,.1f}" if cost else "n/a" for cost in costs))
    return [times, faults, means(rows)]


def means(rows: list[dict[str, Cost]]) -> Table:
    out = Table("Geometric means", ["Comparison", "Mean", "Programs"])
    times = [{mode: cost.microseconds for mode, cost in row.items()} for row in rows]
    for row in times:
        if "tree" in row and "min-shadow" in row:
            row["best"] = min(row["tree"], row["min-shadow"])

    def compare(title: str, slow: str, fast: str, mean: Callable[[list[float]], str]) -> None:
        if ratios := [row[slow] / row[fast] for row in times if slow in row and fast in row]:
            out.add(title, mean(ratios), str(len(ratios)))

    for mode in MODES:
        if mode.sanitizer == "address" and mode.name != "reset":
            compare(f"{mode.title}: overhead over no sanitizer", mode.name, "none", mean_overhead)
    compare("Switching: overhead over coverage only", "switching", "coverage", mean_overhead)
    compare("Switching: overhead over the best fixed choice", "switching", "best", mean_overhead)
    compare("Reset: speed over stock ASan under fork", "stock", "reset", mean_ratio)
    compare("Reset: speed over no sanitizer under fork", "none", "reset", mean_ratio)
    compare("Our MSan: speed over stock MSan, both under fork", "stock-msan", "msan", mean_ratio)
    return out


def _row(
    program: Program, inputs: list[Path], options: Options, results: Results, notes: list[str]
) -> dict[str, Cost]:
    """MSan's modes are a group of their own, so that its reports cost the others no inputs."""
    row = {}
    for group, memory in (("address", False), ("memory", True)):
        modes = [mode for mode in options.modes if (mode.sanitizer == "memory") == memory]
        if not modes:
            continue
        builds = [build(program, ASIAGO).executable.stat().st_mtime_ns, asiago.identity()]
        raw = results.get(
            f"programs/{program.name}-{group}",
            (program, inputs, modes, options.rounds, builds),
            partial(_measure, program, inputs, modes, options.rounds),
        )
        if raw["reported"]:
            by = ", ".join(f"{count} by {mode}" for mode, count in raw["reported"].items())
            effect = "left out" if raw["rounds"] else "too many to time"
            notes.append(f"{program.name}, {group}: inputs reported ({by}); {effect}.")
        for name, rounds in raw["rounds"].items():
            row[name] = Cost(
                statistics.median(1e6 * each["cpu_s"] / each["execs"] for each in rounds),
                statistics.median(each["page_faults"] / each["execs"] for each in rounds),
            )
            if name == "reset" and rounds[-1]["reset"] != "snapshot":
                notes.append(f"{program.name}: reset fell back to {rounds[-1]['reset']}.")
    return row


def _measure(program: Program, inputs: list[Path], modes: list[Mode], rounds: int) -> Raw:
    """Times all modes on the same inputs. One that any mode reports is dropped for all."""
    kept = inputs
    reported: dict[str, int] = {}
    timed: dict[str, list[Raw]] = {mode.name: [] for mode in modes}
    with scratch() as temporary:
        folder = link_into(Path(temporary, "inputs"), kept)
        while len(timed[(mode := min(modes, key=lambda m: len(timed[m.name]))).name]) < rounds:
            note(f"programs: {program.name}, {mode.title}")
            raw = _replay(program, mode, folder)
            if not (bad := raw.pop("reported")):
                timed[mode.name].append(raw)
                continue
            reported[mode.name] = reported.get(mode.name, 0) + len(bad)
            kept = [file for file in kept if file.name not in bad]
            if len(kept) < (1 - MOST_REPORTED) * len(inputs):
                return {"rounds": {}, "reported": reported}
            link_into(folder, kept)
            timed = {mode.name: [] for mode in modes}
    return {"rounds": timed, "reported": reported}


def _replay(program: Program, mode: Mode, inputs: Path) -> Raw:
    checks, core = Checks(mode.sanitizer), cores()[0]
    if mode.options is None:
        # What asiago-cc builds is clang's own executable, with no instrumentation at all.
        toolchain = ASIAGO if mode.sanitizer == "none" else stock(mode.sanitizer)
        return fork_server(build(program, toolchain), files_in(inputs), checks, core)
    built = build(program, ASIAGO)
    raw = asiago.replay(
        built.executable, inputs, checks, *mode.options, arguments=built.arguments, core=core
    )
    kept = {key: raw[key] for key in ("execs", "cpu_s", "page_faults", "reset", "metadata")}
    return kept | {"reported": asiago.reported(raw)}
