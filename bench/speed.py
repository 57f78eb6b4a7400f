"""Inputs per CPU second: asiago and libFuzzer+ASan loop over the same recorded inputs."""

import json
import math
import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import asiago, libfuzzer
from bench.build import build
from bench.cache import files_in, link_into, scratch
from bench.library import Library, distinct
from bench.machine import cores
from bench.process import BenchError, failure, note, run
from bench.record import MAX_LENGTH, record
from bench.results import Raw, Results
from bench.settings import Checks
from bench.table import Table, mean_ratio
from bench.toolchain import ASIAGO, driver, stock


@dataclass(frozen=True)
class Options:
    seconds: int = 1
    rounds: int = 3
    leaks: bool = True


def peer_build(library: Library) -> Path:
    return build(library, stock("address"), [driver("replay")])


def table(libraries: list[Library], options: Options, results: Results) -> Table:
    header = ["Library", "Release", "Checks", "Inputs", "Mean bytes", "libFuzzer+ASan", "asiago"]
    out = Table("Inputs per CPU second", [*header, "Ratio", "Reset"])
    ratios = []
    for library in distinct(libraries):
        try:
            pair = _Pair(
                build(library, ASIAGO),
                peer_build(library),
                record(library) / "inputs",
                Checks.of(library, leaks=options.leaks),
                options,
            )
            raw = results.get(
                f"speed/{library.name}", (pair, asiago.identity()), partial(_measure, pair)
            )
        except BenchError as error:
            out.fail(library.name, error)
            continue
        theirs, ours = _median_rate(raw["libfuzzer"]), _median_rate(raw["asiago"])
        ratios.append(ours / theirs)
        out.add(
            library.name,
            library.release,
            pair.checks.sanitizers,
            str(raw["inputs"]),
            f"{raw['mean_length']:.0f}",
            f"{theirs:,.0f}",
            f"{ours:,.0f}",
            f"{ours / theirs:.2f}x",
            raw["reset"],
        )
        if raw["dropped"]:
            out.notes.append(f"{library.name}: inputs left out: {raw['dropped']}.")
    out.add("Geometric mean", *[""] * 6, mean_ratio(ratios))
    out.notes.insert(0, f"Medians of {options.rounds} rounds of about {options.seconds:g} s.")
    return out


def _median_rate(rounds: list[Raw]) -> float:
    return statistics.median(float(each["execs"] / each["cpu_s"]) for each in rounds)


@dataclass(frozen=True)
class _Pair:
    ours: Path
    theirs: Path
    recorded: Path
    checks: Checks
    options: Options


class _Stopped(Exception):
    """Some inputs are not clean for one side, so neither side may be timed on them."""

    def __init__(self, by: str, inputs: set[str]) -> None:
        self.by, self.inputs = by, inputs


def _measure(pair: _Pair) -> Raw:
    note(f"speed: {pair.ours.name}")
    kept = files_in(pair.recorded)
    enough = len(kept) // 2
    dropped: dict[str, int] = {}
    with scratch() as temporary:
        while len(kept) > enough:
            try:
                rounds = _rounds(pair, link_into(Path(temporary, "inputs"), kept))
            except _Stopped as stop:
                dropped[stop.by] = dropped.get(stop.by, 0) + len(stop.inputs)
                kept = [file for file in kept if file.name not in stop.inputs]
                continue
            return rounds | {
                "inputs": len(kept),
                "mean_length": statistics.mean(file.stat().st_size for file in kept),
                "dropped": ", ".join(f"{n} reported by {by}" for by, n in dropped.items()),
            }
    raise BenchError(f"half of the inputs in {pair.recorded} are reported: {dropped}")


def _rounds(pair: _Pair, inputs: Path) -> Raw:
    # The first pass of a process is its slowest, so the count of passes is set in two steps.
    repeat = 1
    for share in (0.2, 1):
        trial = _ours(pair, inputs, repeat)
        repeat = math.ceil(repeat * share * pair.options.seconds / max(trial["cpu_s"], 1e-4))
    ours, theirs = [], []
    for _ in range(pair.options.rounds):
        theirs.append(_theirs(pair, inputs))
        ours.append(_ours(pair, inputs, repeat))
    return {"libfuzzer": theirs, "asiago": ours, "reset": ours[-1]["reset"]}


def _ours(pair: _Pair, inputs: Path, repeat: int) -> Raw:
    raw = asiago.replay(pair.ours, inputs, pair.checks, "--repeat", str(repeat), core=cores()[0])
    if reported := asiago.reported(raw):
        raise _Stopped("asiago", set(reported))
    return {key: raw[key] for key in ("execs", "cpu_s", "reset", "metadata")}


def _theirs(pair: _Pair, inputs: Path) -> Raw:
    files = files_in(inputs)
    with scratch() as temporary:
        artifacts = Path(temporary, "artifacts")
        flags = libfuzzer.flags(pair.checks, artifacts)
        command = [str(pair.theirs), *flags, f"-max_len={MAX_LENGTH}", "-seed=1"]
        env = pair.checks.env() | libfuzzer.input_list(Path(temporary), files)
        env["BENCH_WARM_UP_S"] = str(pair.options.seconds)
        env["BENCH_MEASURE_S"] = str(pair.options.seconds)
        outcome = run(command, env=env, core=cores()[0], accept=None)
        stoppers = {file.read_bytes() for file in files_in(artifacts)}
    if outcome.status == 0:
        raw: Raw = json.loads(outcome.stdout.splitlines()[-1])
        return raw
    if bad := {file.name for file in files if file.read_bytes() in stoppers}:
        raise _Stopped("libFuzzer", bad)
    raise failure(command, outcome)
