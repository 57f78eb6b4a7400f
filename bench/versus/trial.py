"""The one kind of trial, from whose record every figure is derived."""

import contextlib
import os
import re
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from bench import asiago
from bench.cache import CACHE, files_in, scratch
from bench.library import Library
from bench.process import Process, failure
from bench.results import Raw
from bench.toolchain import reaper
from bench.versus import judge, neutral
from bench.versus.clock import Clock
from bench.versus.fuzzers import Fuzzer, Hint, Subject, checks_of, peer_build, seed_folder
from bench.versus.judge import Error, Suspect

#: Raise it when a change here makes kept records differ from new ones.
_METHOD = 1
#: Between two looks at a campaign: short while it is young, when much happens.
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.03, 0.3


class Stopped(Exception):
    """The user has interrupted the benchmark."""


@dataclass(frozen=True)
class Record:
    inputs: int
    input_bytes: int
    #: In which those inputs ran.
    cpu_s: float
    branches: neutral.Curve = field(default_factory=list)
    errors: list[Error] = field(default_factory=list)

    @staticmethod
    def of(raw: Raw) -> "Record":
        branches = [(at_s, count) for at_s, count in raw["branches"]]
        errors = [Error(**error) for error in raw["errors"]]
        return Record(raw["inputs"], raw["input_bytes"], raw["cpu_s"], branches, errors)


@dataclass(frozen=True)
class Trial:
    fuzzer: Fuzzer
    subject: Subject
    seed: int
    #: Of CPU time.
    seconds: int
    #: End at the library's known bug, and measure no coverage.
    until_bug: bool = False

    def __str__(self) -> str:
        return f"{self.subject.name}: {self.fuzzer.name}, {self.seconds} s, seed {self.seed}"

    @property
    def key(self) -> tuple[str, object]:
        """The name of its kept record, and all that this depends on."""
        subject, start = self.subject, files_in(seed_folder(self.subject))
        what = subject.identity if isinstance(subject, Library) else (subject, subject.release)
        parts = (_METHOD, self.fuzzer.identity, what, [file.read_bytes() for file in start])
        return f"trials/{subject.name}/{self.seconds}s-{self.seed}", (parts, self.until_bug)

    def prepare(self) -> None:
        self.fuzzer.prepare(self.subject)
        if isinstance(self.subject, Library):
            peer_build(self.subject)
            if not self.until_bug:
                neutral.executable(self.subject)

    def run(self, core: int, stop: threading.Event) -> Raw:
        with scratch() as temporary:
            out, store = Path(temporary, "out"), Path(temporary, "store")
            out.mkdir()
            record = self._run(out, store, core, stop)
            name = re.sub(r"\W+", "-", f"{self.fuzzer.name} {self.seed}").strip("-")
            kept = _latest(self.subject) / name
            shutil.rmtree(kept, ignore_errors=True)
            kept.parent.mkdir(parents=True, exist_ok=True)
            store.rename(kept)
        return asdict(record)

    def _run(self, out: Path, store: Path, core: int, stop: threading.Event) -> Record:
        command, env = self.fuzzer.start(self.subject, self.seed, out)
        corpus = _Collector(out, self.fuzzer.corpus, store / "corpus")
        failed = _Collector(out, self.fuzzer.suspects, store / "artifacts")
        errors: list[Error] = []

        def judge_new(hints: Mapping[Path, Hint]) -> None:
            new = failed.take(clock.at, self.seconds)
            if new and isinstance(self.subject, Library):
                suspects = [Suspect(at_s, link, hints.get(file)) for at_s, link, file in new]
                plain, checks = peer_build(self.subject), checks_of(self.subject)
                errors.extend(judge.errors(plain, checks, self.subject.bug, suspects, core))

        with Process([reaper(), *command], env=env, core=core) as process:
            clock = Clock(process.pid)
            while True:
                running = process.running()
                corpus.look()
                failed.look()
                tally, now_s = self.fuzzer.tally(out), clock.read()
                if self.until_bug and failed.new:
                    judge_new(self.fuzzer.hints(out, ""))
                if not running or now_s >= self.seconds or any(error.known for error in errors):
                    break
                if stop.wait(min(max(now_s / 20, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)):
                    process.abandon()
                    raise Stopped
            outcome = process.abandon()
        # Only a search for one trace has reason to end by itself.
        ended_well = running or (self.until_bug and outcome.status in asiago.DID_ITS_JOB)
        if not ended_well or not (tally.inputs or self.until_bug):
            raise failure(command, outcome)
        judge_new(self.fuzzer.hints(out, outcome.stderr))
        branches = []
        if isinstance(self.subject, Library) and not self.until_bug:
            inputs = [(0.0, file) for file in self.subject.seeds]
            inputs += [(at_s, link) for at_s, link, _ in corpus.take(clock.at, self.seconds)]
            branches = neutral.curve(neutral.executable(self.subject), inputs, core)
        cpu_s = clock.at(tally.time_of_day)
        return Record(tally.inputs, tally.input_bytes, cpu_s, branches, errors)


def _latest(subject: Subject) -> Path:
    return CACHE / "campaigns" / subject.name


def corpora(library: Library) -> list[Path]:
    """What the latest trials have stored. Beside each, artifacts/ holds the inputs that failed."""
    return sorted(_latest(library).glob("*/corpus"))


class _Collector:
    """Links files into `store` as they appear, since fuzzers replace what they have shortened."""

    def __init__(self, out: Path, patterns: Sequence[str], store: Path) -> None:
        self._out, self._patterns, self._store = out, patterns, store
        self._seen: set[tuple[str, int]] = set()
        #: When each file was written, its link, and where it was.
        self.new: list[tuple[float, Path, Path]] = []
        store.mkdir(parents=True)

    def look(self) -> None:
        for pattern in self._patterns:
            folders, _, names = pattern.rpartition("/")
            with contextlib.suppress(FileNotFoundError):
                for folder in self._out.glob(folders):
                    self._look_in(folder, names)

    def _look_in(self, folder: Path, names: str) -> None:
        for entry in list(os.scandir(folder)):
            if (key := (entry.path, entry.inode())) not in self._seen:
                self._seen.add(key)
                if fnmatch(entry.name, names):
                    link = self._store / f"{len(self._seen):06}"
                    with contextlib.suppress(FileNotFoundError):
                        link.hardlink_to(entry.path)
                        self.new.append((link.stat().st_mtime, link, Path(entry.path)))

    def take(self, clock: Callable[[float], float], end_s: float) -> list[tuple[float, Path, Path]]:
        """The new files that came in time, by the fuzzer's clock."""
        timed = [(round(clock(written), 3), link, file) for written, link, file in self.new]
        self.new = []
        return [(at_s, link, file) for at_s, link, file in timed if at_s <= end_s]
