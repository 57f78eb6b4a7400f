"""Reads sanitizer reports, and tells whether one is a manifest's bug."""

import functools
import json
import re
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Report:
    kind: str
    frames: tuple[Frame, ...]
    #: UBSan saw the null pointer too. The fault may then lie one call below the bug.
    on_null: bool = False

    def is_of(self, bug: Bug) -> bool:
        """The kind agrees, and the bug's frames are the first in the library's own code.

        A time-out strikes anywhere below the loop, so there the frames may have others above.
        """
        own = [
            bare(frame.function) for frame in self.frames if not _FOREIGN_FILE.search(frame.file)
        ]
        starts = range(len(own)) if bug.kind == "timeout" else range(1 + self.on_null)
        wanted = list(bug.top_frames)
        return self.kind == bug.kind and any(own[at : at + len(wanted)] == wanted for at in starts)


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
    frames: list[Frame] = []
    for line in rest.splitlines():
        if frame := _FRAME.match(line):
            frames.append(Frame(frame[2] or "", frame[3]))
        elif frames:
            break
    return Report(kind, tuple(frames))


@functools.cache
def symbolized(report: Report, executable: Path) -> Report:
    """Names the frames of a report printed with symbolize=0, and drops other modules'."""
    prefix = f"({executable}+"
    offsets = [f.file.removeprefix(prefix)[:-1] for f in report.frames if f.file.startswith(prefix)]
    command = ["llvm-symbolizer-22", "--output-style=JSON", "--no-debuginfod", f"-e={executable}"]
    places = json.loads(run([*command, *offsets]).stdout) if offsets else []
    inlined = (symbol for place in places for symbol in place["Symbol"])
    return Report(report.kind, tuple(Frame(s["FunctionName"], s["FileName"]) for s in inlined))


def of_finding(finding: Raw) -> Report:
    """One of `asiago findings --json`. Stock UBSan has one word for all its checks."""
    kind = "undefined-behavior" if finding["sanitizer"] == "undefined" else finding["kind"]
    frames = (Frame(frame["function"] or "", frame["file"] or "") for frame in finding["frames"])
    on_null = any(other["kind"] == "null-pointer-use" for other in finding.get("also", []))
    return Report(kind, tuple(frames), on_null)
