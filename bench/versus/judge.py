"""Runs what a fuzzer says has failed in the plain build, whose report alone counts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import libfuzzer, reports
from bench.cache import scratch
from bench.library import Bug
from bench.process import run
from bench.reports import Report, bare
from bench.settings import Checks
from bench.versus.fuzzers import Hint

#: Running out of stack is none: it comes to whichever fuzzer allows the longest inputs.
_MEMORY_ERROR = re.compile(r"buffer-|use-|-free|-param|SEGV|BUS|unknown-crash|container-")
_ALLOCATOR = re.compile(r"alloc|resize|dup$|^operator new", re.IGNORECASE)
#: Inputs of one signature that may show nothing before it is given up.
_TRIES = 3


@dataclass(frozen=True)
class Suspect:
    at_s: float
    file: Path
    hint: Hint | None = None


@dataclass(frozen=True)
class Error:
    at_s: float
    kind: str
    function: str
    line: str
    #: The variable or the allocation site whose bounds or life were overstepped, if it is known.
    victim: str = ""
    #: It is the bug that the manifest names.
    known: bool = False


def errors(
    plain: Path, checks: Checks, bug: Bug | None, suspects: Iterable[Suspect], core: int | None
) -> list[Error]:
    """The memory errors among the suspects, and `bug` whatever its kind."""

    def counts(kind: str) -> bool:
        return bool(_MEMORY_ERROR.search(kind)) or (bug is not None and kind == bug.kind)

    # The builds have no frame pointers, so only the slow way finds who allocated.
    env = checks.env("symbolize=0", "fast_unwind_on_malloc=0", "malloc_context_size=8")
    tries: Counter[object] = Counter()
    first: dict[Report, float] = {}
    with scratch() as temporary:
        command: list[str | Path] = [plain, *libfuzzer.flags(checks, Path(temporary))]
        for suspect in sorted(suspects, key=lambda each: each.at_s):
            signature = suspect.hint.signature if suspect.hint else suspect.file
            if tries[signature] >= _TRIES or (suspect.hint and not counts(suspect.hint.kind)):
                continue
            log = run([*command, suspect.file], env=env, core=core, timeout_s=10, accept=None)
            report = reports.parse(log.stderr)
            tries[signature] += _TRIES if report else 1
            if report and counts(report.kind):
                first.setdefault(report, suspect.at_s)
    named = zip(reports.symbolized(list(first), plain), first.values(), strict=True)
    found = (_error(report, at_s, bug) for report, at_s in named)
    return [error for error in found if error.known or _MEMORY_ERROR.search(error.kind)]


def _error(report: Report, at_s: float, bug: Bug | None) -> Error:
    own = reports.own(report.frames)
    inner = [frame for frame in own if not Path(frame.file).name.startswith("harness.")] or own
    function, line = (bare(inner[0].function), inner[0].place) if inner else ("?", "?")
    victim = report.variable
    if report.owner:
        sites = (each for each in reports.own(report.owner) if not _ALLOCATOR.search(each.function))
        victim = f"{victim} {next((each.place for each in sites), 'the input')}".strip()
    return Error(at_s, report.kind, function, line, victim, bug is not None and report.is_of(bug))


def causes(trials: Sequence[Sequence[Error]]) -> list[dict[str, float]]:
    """For each trial, when it first met each cause.

    A line has one cause: its file with the victim that it hit most often in all trials, or else its
    function. So a file's many lines that overrun one buffer count once, and so does a wild access.
    """
    victims: dict[str, Counter[str]] = defaultdict(Counter)
    for error in (error for trial in trials for error in trial if error.victim):
        victims[error.line][error.victim] += 1
    times: list[dict[str, float]] = []
    for trial in trials:
        times.append({})
        for error in sorted(trial, key=lambda each: each.at_s):
            cause = error.function
            if hit := victims[error.line]:
                victim = max(sorted(hit), key=hit.__getitem__)
                cause = f"{error.line.partition(':')[0]}, on {victim}"
            times[-1].setdefault(cause, error.at_s)
    return times
