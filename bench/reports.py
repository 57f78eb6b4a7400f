"""Reads sanitizer reports, and tells whether one is a manifest's bug."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.library import Bug
from bench.process import run
from bench.results import Raw

_HEADLINE = re.compile(r"(?:ERROR|WARNING): (?:\w+Sanitizer|libFuzzer): .*|: runtime error: .*")
_SUMMARY = re.compile(r"^SUMMARY: \w+Sanitizer: ([\w-]+)", re.MULTILINE)
_FRAME = re.compile(
    r"\s*#(\d+) 0x[0-9a-f]+ +(?:in (.*?) )?(\([^ ]*\+0x\w+\)|[^ ]+)(?: \(BuildId.*)?$"
)
_FOREIGN_FILE = re.compile(r"^$|^\(|^/usr/|compiler-rt|sysdeps/|^\w+\.cpp\.o$")
_ON_STACK = re.compile(r"'([^'\n]*)'.* <== Memory access")
_BESIDE = re.compile(
    r"is located (?P<distance>\d+) bytes (?P<side>after|before|inside of) "
    r"(?:global variable '(?P<name>[^']*)'|\d+-byte region)"
)
#: Farther from an object than so many bytes, an access may have strayed from any other.
_NEAR = 16
_KINDS = {
    "detected memory leaks": "memory-leak",
    "libFuzzer: timeout": "timeout",
    "libFuzzer: out-of-memory": "out-of-memory",
    "libFuzzer: deadly signal": "abort",
    "libFuzzer: fuzz target exited": "exit",
    "runtime error": "undefined-behavior",
}


@dataclass(frozen=True)
class Frame:
    function: str
    file: str
    line: int = 0

    @property
    def place(self) -> str:
        return f"{Path(self.file).name}:{self.line}"


@dataclass(frozen=True)
class Report:
    kind: str
    frames: tuple[Frame, ...]
    #: UBSan saw the null pointer too. The fault may then lie one call below the bug.
    on_null: bool = False
    #: Of the object that the access was in or just beside: its name, and who made it.
    variable: str = ""
    owner: tuple[Frame, ...] = ()

    def is_of(self, bug: Bug) -> bool:
        """The kind agrees, and the bug's frames are the first in the library's own code.

        A time-out strikes anywhere below the loop, so there the frames may have others above.
        """
        names = [bare(frame.function) for frame in own(self.frames)]
        starts = range(len(names)) if bug.kind == "timeout" else range(1 + self.on_null)
        wanted = list(bug.top_frames)
        return self.kind == bug.kind and any(
            names[at : at + len(wanted)] == wanted for at in starts
        )


def own(frames: Iterable[Frame]) -> list[Frame]:
    return [frame for frame in frames if not _FOREIGN_FILE.search(frame.file)]


def bare(function: str) -> str:
    """A function's qualified name without its parameters."""
    return function.replace("(anonymous namespace)::", "").partition("(")[0]


def parse(log: str) -> Report | None:
    """The first report in a stock sanitizer's or libFuzzer's output, with its first stack."""
    headline = _HEADLINE.search(log)
    if not headline:
        return None
    rest = log[headline.end() :]
    summary = _SUMMARY.search(rest)
    named = (kind for words, kind in _KINDS.items() if words in headline[0])
    kind = next(named, summary[1] if summary else "unknown")
    report = Report(kind, _stack(rest))
    if on_stack := _ON_STACK.search(rest):
        return replace(report, variable=on_stack[1], owner=_stack(rest.partition(" in frame")[2]))
    beside = _BESIDE.search(rest)
    if not beside or (int(beside["distance"]) >= _NEAR and beside["side"] != "inside of"):
        return report
    owner = _stack(rest.partition("allocated by thread")[2])
    return replace(report, variable=beside["name"] or "", owner=owner)


def _stack(text: str) -> tuple[Frame, ...]:
    frames: list[Frame] = []
    for line in text.splitlines():
        if frame := _FRAME.match(line):
            frames.append(Frame(frame[2] or "", frame[3]))
        elif frames:
            break
    return tuple(frames)


def symbolized(every: Sequence[Report], executable: Path) -> list[Report]:
    """Names the frames of reports printed with symbolize=0, and drops other modules'."""
    prefix = f"({executable}+"
    frames = {frame for report in every for frame in (*report.frames, *report.owner)}
    ours = [frame for frame in frames if frame.file.startswith(prefix)]
    offsets = [frame.file.removeprefix(prefix)[:-1] for frame in ours]
    command = ["llvm-symbolizer-22", "--output-style=JSON", "--no-debuginfod", f"-e={executable}"]
    places = json.loads(run([*command, *offsets]).stdout) if offsets else []
    symbols = {frame: place["Symbol"] for frame, place in zip(ours, places, strict=True)}

    def named(stack: Iterable[Frame]) -> tuple[Frame, ...]:
        inlined = (symbol for frame in stack for symbol in symbols.get(frame, ()))
        return tuple(
            Frame(each["FunctionName"], each["FileName"], each["Line"]) for each in inlined
        )

    return [replace(each, frames=named(each.frames), owner=named(each.owner)) for each in every]


def of_finding(finding: Raw) -> Report:
    """One of `asiago findings --json`. Stock UBSan has one word for all its checks."""
    kind = "undefined-behavior" if finding["sanitizer"] == "undefined" else finding["kind"]
    frames = (Frame(frame["function"] or "", frame["file"] or "") for frame in finding["frames"])
    on_null = any(other["kind"] == "null-pointer-use" for other in finding.get("also", []))
    return Report(kind, tuple(frames), on_null)
