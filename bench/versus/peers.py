"""libFuzzer and AFL++, in each set-up that their manuals advise."""

import re
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import aflpp, libfuzzer, reports
from bench.build import build
from bench.cache import files_in
from bench.library import Bug
from bench.process import Process, failure, run
from bench.settings import MEMORY_LIMIT_MB, Checks
from bench.toolchain import Toolchain, clang_version, driver, reaper, stock
from bench.versus.task import POLL_S, Entrant, Score, Task

_TALLY = struct.Struct("QQ")


def _build(task: Task, toolchain: Toolchain) -> Path:
    return build(task.library, toolchain, [driver("tally"), "-Wl,--wrap=LLVMFuzzerTestOneInput"])


def _start_tally(folder: Path) -> dict[str, str]:
    (folder / "tally").write_bytes(bytes(_TALLY.size))
    return {"BENCH_TALLY": str(folder / "tally")}


def _read_tally(folder: Path, score: Score) -> Score:
    score.inputs, score.input_bytes = _TALLY.unpack((folder / "tally").read_bytes())
    return score


def _shows_bug(task: Task, log: str, executable: Path, score: Score, at_s: float) -> bool:
    """`log` was printed with symbolize=0. Only a report of the bug's kind is worth symbolizing."""
    report = reports.parse(log)
    if report is None or task.bug is None:
        return False
    if report.kind == task.bug.kind:
        report = reports.symbolized(report, executable)
    else:
        report = reports.Report(report.kind, ())
    return score.note(task, report, at_s)


@dataclass(frozen=True)
class LibFuzzer:
    value_profile: bool = False

    @property
    def name(self) -> str:
        return "libFuzzer, value profile" if self.value_profile else "libFuzzer"

    def identity(self, task: Task) -> object:
        return (self, stock(task.checks.sanitizer).key)

    def prepare(self, task: Task) -> None:
        _build(task, stock(task.checks.sanitizer))

    def corpus(self, folder: Path) -> Path:
        return folder / "corpus"

    def fuzz(self, task: Task, folder: Path, core: int) -> Score:
        executable, score = _build(task, stock(task.checks.sanitizer)), Score()
        options = [f"-use_value_profile={self.value_profile:d}"]
        campaign = libfuzzer.Campaign(
            executable, task.checks, folder, task.library.seeds, task.seed, core, options
        )
        # Symbolizing is kept off libFuzzer's clock: it would pay it again at every restart.
        env = task.checks.env("symbolize=0") | _start_tally(folder)
        for spent, outcome in campaign.runs(task.seconds, env):
            score.cpu_s += outcome.cpu_s
            if _shows_bug(task, outcome.stderr, executable, score, spent):
                break
        return _read_tally(folder, score)


@dataclass(frozen=True)
class AflPlusPlus:
    """Always persistent, with inputs in shared memory."""

    cmplog: bool = False
    #: Fuzz a build without the sanitizer, which then sees only inputs with a new set of edges.
    sand: bool = False

    @property
    def name(self) -> str:
        return ", ".join(["AFL++", *["cmplog"] * self.cmplog, *["SAND"] * self.sand])

    def identity(self, task: Task) -> object:
        return (self, aflpp.VERSION, clang_version(), _afl_env(task.checks))

    def prepare(self, task: Task) -> None:
        aflpp.fuzzer()
        self._builds(task)
        LibFuzzer().prepare(task)

    def corpus(self, folder: Path) -> Path:
        return folder / "default/queue"

    def _builds(self, task: Task) -> tuple[Path, Path, list[str]]:
        """The build to fuzz, the one with the sanitizer, and the options that name the others."""
        mode = "ONLY_FSRV" if self.sand else None
        checked = _build(task, aflpp.toolchain(task.checks.sanitizer, mode))
        options = ["-c", str(_build(task, aflpp.toolchain(None, "CMPLOG")))] if self.cmplog else []
        if self.sand:
            return _build(task, aflpp.toolchain(None)), checked, [*options, "-w", str(checked)]
        return checked, checked, options

    def fuzz(self, task: Task, folder: Path, core: int) -> Score:
        program, checked, options = self._builds(task)
        seeds = task.library.seed_folder
        if not task.library.seeds:
            seeds = folder / "seeds"
            seeds.mkdir()
            (seeds / "newline").write_bytes(b"\n")
        command = aflpp.fuzz_command(seeds, folder, [program], "-s", str(task.seed), *options)
        judge = _Judge(task, checked, folder, core, Score())
        env = _afl_env(task.checks) | _start_tally(folder)
        with Process([reaper(), *command], env=env, core=core) as process:
            while judge.clock() < task.seconds and not judge.finds_bug():
                if not process.running():
                    raise failure(command, process.wait(timeout_s=0))
                time.sleep(POLL_S)
            judge.score.cpu_s = process.interrupt().cpu_s
        judge.finds_bug()
        return _read_tally(folder, judge.score)


def _afl_env(checks: Checks) -> dict[str, str]:
    """The sanitizer options that `afl-fuzz` would set, but for the limit on an allocation."""
    signals = [f"handle_{name}=0" for name in ("segv", "sigbus", "abort", "sigfpe", "sigill")]
    common = ["abort_on_error=1", "symbolize=0", "malloc_context_size=0", *signals]
    common += [f"max_allocation_size_mb={MEMORY_LIMIT_MB}", "detect_leaks=0"]
    asan = ["detect_stack_use_after_return=0", "detect_odr_violation=0", checks.asan_options]
    return aflpp.ENV | {
        "AFL_FAST_CAL": "1",
        # A new process now and then, since some libraries leak.
        "AFL_FUZZER_LOOPCOUNT": "100000",
        "ASAN_OPTIONS": ":".join(filter(None, [*common, *asan])),
        "LSAN_OPTIONS": "symbolize=0",
        "MSAN_OPTIONS": ":".join([*common, "exit_code=86"]),
        "UBSAN_OPTIONS": ":".join(common),
    }


class _Judge:
    """Runs what AFL++ saves, to see which bug it is. That is done on its core and off its clock."""

    def __init__(self, task: Task, checked: Path, folder: Path, core: int, score: Score) -> None:
        self.task, self.folder, self.core, self.score = task, folder, core, score
        self.checked, self.plain = checked, _build(task, stock(task.checks.sanitizer))
        self.judged: set[Path] = set()
        self.start = time.monotonic()
        #: When each turn of ours ended, and the CPU time that it took from the fuzzer.
        self.turns: list[tuple[float, float]] = []

    def clock(self, wall_s: float | None = None) -> float:
        wall_s = time.monotonic() - self.start if wall_s is None else wall_s
        return wall_s - sum(cpu_s for end, cpu_s in self.turns if end <= wall_s)

    def finds_bug(self) -> bool:
        if self.task.bug is None:
            return False
        for wall_s, file in sorted(self._new_files(self.task.bug)):
            self.judged.add(file)
            if self.score.seconds is None:
                self._run(file, self.clock(wall_s))
        return self.score.seconds is not None

    def _new_files(self, bug: Bug) -> Iterator[tuple[float, Path]]:
        """AFL++ sees no leak unless the harness asks, so there its whole queue is run for it."""
        more = {"timeout": "hangs", "out-of-memory": "hangs", "memory-leak": "queue"}
        for name in filter(None, ["crashes", more.get(bug.kind)]):
            for file in files_in(self.folder / "default" / name):
                stamp = re.search(r"time:(\d+)", file.name)
                if stamp and file not in self.judged and file.stat().st_size:
                    yield int(stamp[1]) / 1000, file

    def _run(self, file: Path, at_s: float) -> None:
        """Either build may show the bug: where a wild access lands depends on the layout."""
        flags = libfuzzer.flags(self.task.checks, self.folder / "artifacts")
        commands = [(self.plain, [*flags, str(file)])]
        if file.parent.name == "crashes":
            commands.append((self.checked, [str(file)]))
        env = self.task.checks.env("symbolize=0")
        for executable, words in commands:
            log = run([executable, *words], env=env, core=self.core, timeout_s=10, accept=None)
            start = time.monotonic()
            found = _shows_bug(self.task, log.stderr, executable, self.score, at_s)
            # The symbolizer is tied to no core, so all its time is granted.
            end = time.monotonic()
            self.turns.append((end - self.start, log.cpu_s + end - start))
            if found:
                return


#: Each peer's set-ups, the plainest first.
SET_UPS: dict[str, list[Entrant]] = {
    "libFuzzer": [LibFuzzer(), LibFuzzer(value_profile=True)],
    "AFL++": [AflPlusPlus(cmplog, sand) for sand in (False, True) for cmplog in (False, True)],
}
