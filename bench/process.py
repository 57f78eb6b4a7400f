"""Runs other programs, and measures what they cost."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


class BenchError(Exception):
    """A failure that the user can act on. It is shown without a traceback."""


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str
    wall_s: float
    cpu_s: float


def note(message: str) -> None:
    """Progress goes to stderr, so that stdout holds the tables alone."""
    print(f"{message}\n", end="", file=sys.stderr, flush=True)  # in one piece, among threads


class Process:
    """A running program. Leaving the `with` block ends it and all that it started."""

    def __init__(
        self,
        command: Command,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        core: int | None = None,
    ) -> None:
        pin = [] if core is None else ["taskset", "-c", str(core)]
        self.words = [*pin, *map(str, command)]
        self._stdout = tempfile.TemporaryFile()  # noqa: SIM115
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._start = time.monotonic()
        try:
            self._child = subprocess.Popen(
                self.words,
                cwd=cwd,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=self._stdout,
                stderr=self._stderr,
                process_group=0,
            )
        except FileNotFoundError:
            raise BenchError(
                f"{self.words[0]} is missing: run `scripts/setup.sh bench` and "
                "`cargo build --release`"
            ) from None

    @property
    def pid(self) -> int:
        return self._child.pid

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        if self._child.returncode is None:
            self.kill()
            self._child.wait()
        self._stdout.close()
        self._stderr.close()

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)

    def interrupt(self) -> Outcome:
        """Lets the program clean up, as after Ctrl-C."""
        os.kill(self._child.pid, signal.SIGINT)
        return self.wait(timeout_s=10)

    def abandon(self) -> Outcome:
        """As with Ctrl-C again and again: the program may free what it holds, but not wind up."""
        for _ in range(20):
            if self.running():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._child.pid, signal.SIGINT)
                time.sleep(0.05)
        self.kill()
        return self.wait(timeout_s=10)

    def peak_kb(self) -> int:
        """The most resident memory so far of the program itself, without its children."""
        lines = Path(f"/proc/{self._child.pid}/status").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM:"))

    def running(self) -> bool:
        return os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None

    def wait(self, timeout_s: float) -> Outcome:
        """Waits for the end, which is forced after `timeout_s`."""
        timer = threading.Timer(timeout_s, self.kill)
        timer.daemon = True
        timer.start()
        try:
            _, status, usage = os.wait4(self._child.pid, 0)
        finally:
            timer.cancel()
        wall_s = time.monotonic() - self._start
        self._child.returncode = os.waitstatus_to_exitcode(status)
        self._stdout.seek(0)
        self._stderr.seek(0)
        return Outcome(
            self._child.returncode,
            self._stdout.read().decode(errors="replace"),
            self._stderr.read().decode(errors="replace"),
            wall_s,
            usage.ru_utime + usage.ru_stime,
        )


def failure(command: Command, outcome: Outcome) -> BenchError:
    tail = (outcome.stdout[-1000:] + outcome.stderr[-3000:]).strip()
    words = shlex.join(map(str, command))[:600]
    return BenchError(f"this command ended with status {outcome.status}:\n  {words}\n{tail}")


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    core: int | None = None,
    timeout_s: float = 4 * 3600,
    accept: Sequence[int] | None = (0,),
) -> Outcome:
    """Runs `command` to its end. A status outside `accept` is an error; None accepts any."""
    with Process(command, cwd=cwd, env=env, core=core) as process:
        outcome = process.wait(timeout_s)
    if accept is not None and outcome.status not in accept:
        raise failure(command, outcome)
    return outcome
