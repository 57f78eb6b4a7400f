"""Time to each manifest's bug, matched by kind and top frames."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import asiago, libfuzzer, reports
from bench.build import build
from bench.cache import scratch
from bench.library import Bug, Library
from bench.machine import cores
from bench.process import BenchError, Process, failure, note
from bench.results import Raw, Results
from bench.settings import Checks
from bench.table import Table
from bench.toolchain import ASIAGO, stock

#: Only decides how soon a trial ends: the time comes from the finding itself.
POLL_S = 0.25


@dataclass(frozen=True)
class Options:
    cap_s: int = 60
    trials: int = 3


def is_default(library: Library) -> bool:
    """The quick bugs that ASan reports, leaks aside."""
    bug = library.bug
    if bug is None:
        return False
    return bug.quick and bug.sanitizer == "address" and bug.kind != "memory-leak"


def checks_for(library: Library, bug: Bug) -> Checks:
    """Only what the bug needs, so that neither fuzzer spends its time on leaks in the way."""
    return Checks.of(library, sanitizer=bug.sanitizer, leaks=bug.kind == "memory-leak")


def table(libraries: list[Library], options: Options, results: Results) -> Table:
    header = [
        "Library",
        "Release",
        "Bug",
        "libFuzzer: median",
        "Trials",
        "asiago: median",
        "Trials",
    ]
    out = Table("Seconds to the bug", header)
    for library in libraries:
        if library.bug is None:
            continue
        try:
            theirs, ours = _trials(library, library.bug, options, results)
        except BenchError as error:
            out.fail(library.name, error)
            continue
        cells = [*summary(theirs, options.cap_s), *summary(ours, options.cap_s)]
        out.add(library.name, library.release, library.bug.kind, *cells)
    out.notes.insert(0, f"A miss is shown as >{options.cap_s} and counts as the cap in a median.")
    return out


def summary(times: list[float | None], cap_s: int) -> tuple[str, str]:
    """The median and the list of the trials; None is a miss."""
    median = statistics.median(cap_s if each is None else each for each in times)
    open_ended = 2 * times.count(None) >= len(times)
    listed = ", ".join(f">{cap_s}" if each is None else f"{each:.2f}" for each in times)
    return f"{'>' if open_ended else ''}{median:.2f}", listed


@dataclass(frozen=True)
class Hunt:
    library: Library
    bug: Bug
    checks: Checks
    cap_s: int

    @property
    def inputs(self) -> object:
        """What a kept result depends on, besides the executables."""
        return (self, [file.read_bytes() for file in self.library.seeds])


def _trials(
    library: Library, bug: Bug, options: Options, results: Results
) -> tuple[list[float | None], list[float | None]]:
    hunt = Hunt(library, bug, checks_for(library, bug), options.cap_s)
    peer, own = build(library, stock(bug.sanitizer)), build(library, ASIAGO)
    asiago.derive_variants(own, hunt.checks, library.seed_folder)
    theirs, ours = [], []
    for seed in range(1, options.trials + 1):
        name = f"bugs/{library.name}-{seed}"
        measure = partial(_theirs, hunt, peer, seed)
        theirs.append(results.get(f"{name}-libfuzzer", (hunt.inputs, peer), measure))
        measure = partial(trial, hunt, own, seed, (), cores()[0])
        ours.append(results.get(f"{name}-asiago", (hunt.inputs, own, asiago.identity()), measure))
    return [raw["seconds"] for raw in theirs], [raw["seconds"] for raw in ours]


def _label(report: reports.Report) -> str:
    return " < ".join([report.kind, *(reports.bare(frame.function) for frame in report.frames[:6])])


def _theirs(hunt: Hunt, executable: Path, seed: int) -> Raw:
    note(f"bugs: {hunt.library.name}, libFuzzer, trial {seed}")
    seen = []
    with scratch() as temporary:
        campaign = libfuzzer.Campaign(
            executable, hunt.checks, Path(temporary), hunt.library.seeds, seed, cores()[0]
        )
        # Symbolizing is kept off libFuzzer's clock: it would pay it again at every restart.
        for spent, outcome in campaign.runs(hunt.cap_s, hunt.checks.env("symbolize=0")):
            if report := reports.parse(outcome.stderr):
                report = reports.symbolized(report, executable)
                seen.append(_label(report))
                if report.is_of(hunt.bug):
                    return {"seconds": min(spent, hunt.cap_s), "seen": seen}
    return {"seconds": None, "seen": seen}


def trial(hunt: Hunt, executable: Path, seed: int, flags: Sequence[str], core: int) -> Raw:
    """One campaign of asiago's, which ends at the bug."""
    note(" ".join([f"bugs: {hunt.library.name}, asiago, trial {seed}", *flags[:1]]))
    with scratch() as temporary:
        out = Path(temporary, "out")
        limits = ["--time", f"{hunt.cap_s}s", "--seed", str(seed)]
        seeds = hunt.library.seed_folder
        command = asiago.fuzz_command(executable, hunt.checks, seeds, out, *limits, *flags)
        with Process(command, env=hunt.checks.env(), core=core) as process:
            give_up = time.monotonic() + 2 * hunt.cap_s + 60
            while process.running() and time.monotonic() < give_up:
                time.sleep(POLL_S)
                if (result := _judge(hunt, out))["seconds"] is not None:
                    process.interrupt()
                    return result
            outcome = process.wait(timeout_s=0)
        if outcome.status not in asiago.DID_ITS_JOB:
            raise failure(command, outcome)
        return _judge(hunt, out)


def _judge(hunt: Hunt, out: Path) -> Raw:
    found = [(finding, reports.of_finding(finding)) for finding in asiago.findings(out)]
    times = [
        finding["found_at_s"]
        for finding, report in found
        if finding["confirmed"] and report.is_of(hunt.bug) and finding["found_at_s"] <= hunt.cap_s
    ]
    return {"seconds": min(times, default=None), "seen": [_label(report) for _, report in found]}
