"""asiago as one of the fuzzers."""

import functools
import time
from dataclasses import dataclass
from pathlib import Path

from bench import asiago, reports
from bench.build import build
from bench.process import Process, failure
from bench.toolchain import EXECUTABLES, capturing, reaper
from bench.versus.task import POLL_S, Score, Task

#: Once for each program, checks and flags.
_derive = functools.cache(asiago.derive_variants)


@dataclass(frozen=True)
class Asiago:
    flags: tuple[str, ...] = ()
    executables: Path = EXECUTABLES

    @property
    def name(self) -> str:
        return " ".join(["asiago", *(Path(flag).name for flag in self.flags)])

    def identity(self, task: Task) -> object:
        return (self, capturing(self.executables).key, asiago.identity(self.executables))

    def prepare(self, task: Task) -> None:
        program, seeds = self._build(task), task.library.seed_folder
        _derive(program, task.checks, seeds, *self.flags, executables=self.executables)

    def _build(self, task: Task) -> Path:
        return build(task.library, capturing(self.executables))

    def corpus(self, folder: Path) -> Path:
        return folder / "corpus"

    def fuzz(self, task: Task, folder: Path, core: int) -> Score:
        program, seeds = self._build(task), task.library.seed_folder
        limits = ["--time", f"{task.seconds}s", "--seed", str(task.seed)]
        command = asiago.fuzz_command(
            program, task.checks, seeds, folder, *limits, *self.flags, executables=self.executables
        )
        with Process([reaper(), *command], env=task.checks.env(), core=core) as process:
            give_up, known = time.monotonic() + 2 * task.seconds + 60, _stamps(folder)
            while process.running() and time.monotonic() < give_up:
                time.sleep(POLL_S)
                if task.bug and known != (known := _stamps(folder)):
                    score = _judge(task, folder)
                    if score.seconds is not None:
                        return score
            outcome = process.interrupt()
        score = _judge(task, folder)
        if score.seconds is None and outcome.status not in asiago.DID_ITS_JOB:
            raise failure(command, outcome)
        status = asiago.status(folder)
        score.inputs, score.input_bytes = status["execs"], status["input_bytes"]
        score.cpu_s = outcome.cpu_s
        return score


def _stamps(folder: Path) -> list[int]:
    """Changes with the findings. Asking asiago at every look would take time from the campaign."""
    try:
        return [finding.stat().st_mtime_ns for finding in (folder / "findings").iterdir()]
    except FileNotFoundError:
        return []


def _judge(task: Task, folder: Path) -> Score:
    score = Score()
    for finding in asiago.findings(folder):
        if finding["confirmed"]:
            score.note(task, reports.of_finding(finding), finding["found_at_s"])
    return score
