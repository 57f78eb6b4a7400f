"""What a fuzzer is asked to do in one campaign, and what it answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from bench.library import Bug, Library
from bench.reports import Report, bare
from bench.settings import Checks

#: How often a campaign is looked at. Times come from the finds themselves.
POLL_S = 0.1


@dataclass(frozen=True)
class Task:
    library: Library
    checks: Checks
    seconds: int
    seed: int = 1
    #: The campaign ends once it has found this.
    bug: Bug | None = None
    #: Coverage is measured after so many seconds, and with any of these at the end too.
    samples: tuple[float, ...] = ()

    @staticmethod
    def hunt(library: Library, bug: Bug, cap_s: int) -> "Task":
        """Checks only what the bug needs, so that no fuzzer spends its time on leaks in the way."""
        checks = Checks.of(library, sanitizer=bug.sanitizer, leaks=bug.kind == "memory-leak")
        return Task(library, checks, cap_s, bug=bug)

    @property
    def identity(self) -> object:
        """What a kept result depends on, besides the fuzzer."""
        return (self, [file.read_bytes() for file in [self.library.harness, *self.library.seeds]])


@dataclass
class Score:
    #: Until the bug. None is a miss.
    seconds: float | None = None
    inputs: int = 0
    input_bytes: int = 0
    #: Of the whole process tree.
    cpu_s: float = 0.0
    #: How often each kind of report came, to check a miss by.
    seen: dict[str, int] = field(default_factory=dict)
    #: At each of the task's samples.
    coverage: list[dict[str, int]] = field(default_factory=list)

    def note(self, task: Task, report: Report, at_s: float) -> bool:
        """Whether the report is of the task's bug."""
        label = " < ".join([report.kind, *(bare(frame.function) for frame in report.frames[:6])])
        self.seen[label] = self.seen.get(label, 0) + 1
        is_it = task.bug is not None and report.is_of(task.bug)
        if is_it and at_s <= task.seconds:
            self.seconds = min(at_s, self.seconds or at_s)
        return is_it


class Entrant(Protocol):
    """A fuzzer with its set-up."""

    @property
    def name(self) -> str: ...

    def identity(self, task: Task) -> object:
        """Changes when kept results no longer hold. Builds nothing."""

    def prepare(self, task: Task) -> None:
        """Does all the compiling."""

    def corpus(self, folder: Path) -> Path: ...

    def fuzz(self, task: Task, folder: Path, core: int) -> Score: ...
