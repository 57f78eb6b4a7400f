"""How each fuzzer is built and started, and where it puts what it finds."""

import json
import os
import re
import struct
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from bench import aflpp, asiago, libfuzzer, reports
from bench.build import build
from bench.cache import CACHE, digest, once
from bench.library import Library
from bench.process import BenchError, Command
from bench.programs import catalog, seeds
from bench.programs.catalog import Built, Program
from bench.settings import MEMORY_LIMIT_MB, Checks
from bench.toolchain import EXECUTABLES, Toolchain, capturing, clang_version, driver, stock

Subject = Library | Program


@dataclass(frozen=True)
class Tally:
    inputs: int
    input_bytes: int
    time_of_day: float


@dataclass(frozen=True)
class Hint:
    """What a fuzzer said of an input that failed. It only spares the judge some work."""

    kind: str
    #: Inputs with equal signatures fail alike.
    signature: object


class Fuzzer(Protocol):
    #: Patterns of the files that it keeps for their coverage, and of those that failed.
    corpus: ClassVar[Sequence[str]]
    suspects: ClassVar[Sequence[str]]

    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> object:
        """Changes when kept results no longer hold."""

    def prepare(self, subject: Subject) -> None:
        """Does all the compiling."""

    def start(self, subject: Subject, seed: int, out: Path) -> tuple[Command, Mapping[str, str]]:
        """The command and environment of an endless campaign in the empty folder `out`."""

    def tally(self, out: Path) -> Tally: ...

    def hints(self, out: Path, log: str) -> Mapping[Path, Hint]: ...


def checks_of(subject: Subject) -> Checks:
    """The address sanitizer alone, unless the library's known bug needs another check."""
    if isinstance(subject, Program):
        return Checks()
    if bug := subject.bug:
        return Checks.of(subject, sanitizer=bug.sanitizer, leaks=bug.kind == "memory-leak")
    return Checks.of(subject, leaks=False)


def seed_folder(subject: Subject) -> Path:
    return subject.seed_folder if isinstance(subject, Library) else seeds.folder(subject)


@dataclass(frozen=True)
class Asiago:
    flags: tuple[str, ...] = ()
    executables: Path = EXECUTABLES
    name: str = "asiago"

    corpus: ClassVar[Sequence[str]] = ("corpus/*",)
    suspects: ClassVar[Sequence[str]] = (
        "findings/*/input",
        "findings/*/original",
        "findings/*/ways/*/input",
    )

    @property
    def identity(self) -> object:
        return (self.flags, asiago.identity(self.executables))

    def built(self, subject: Subject) -> Built:
        toolchain = capturing(self.executables)
        if isinstance(subject, Library):
            return Built(build(subject, toolchain))
        return catalog.build(subject, toolchain)

    def prepare(self, subject: Subject) -> None:
        built, checks = self.built(subject), checks_of(subject)

        def derive(_: Path) -> None:
            start = seed_folder(subject)
            asiago.derive_variants(
                built.executable, checks, start, built.arguments, self.executables
            )

        key = digest(built, checks, asiago.identity(self.executables), asiago.cache())
        once(CACHE / "derived" / f"{subject.name}-{key}", derive)

    def command(self, subject: Subject, out: Path, *options: str) -> Command:
        built = self.built(subject)
        rest = [*options, *self.flags, *(["--", *built.arguments] if built.arguments else [])]
        checks, start = checks_of(subject), seed_folder(subject)
        return asiago.fuzz_command(
            built.executable, checks, start, out, *rest, executables=self.executables
        )

    def start(self, subject: Subject, seed: int, out: Path) -> tuple[Command, Mapping[str, str]]:
        return self.command(subject, out, "--seed", str(seed)), checks_of(subject).env()

    def tally(self, out: Path) -> Tally:
        """As of the last status, so that the work of winding up need not be waited for."""
        if not (out / "status.json").exists():
            return Tally(0, 0, 0)
        with (out / "status.json").open() as file:
            status = json.load(file)
            written = os.fstat(file.fileno()).st_mtime
        return Tally(status["execs"], status["input_bytes"], written)

    def hints(self, out: Path, log: str) -> Mapping[Path, Hint]:
        kinds = {
            file.parent: reports.of_finding(json.loads(file.read_text())).kind
            for file in out.glob("findings/*/finding.json")
        }
        return {
            file: Hint(kind, file) for folder, kind in kinds.items() for file in folder.rglob("*")
        }


def peer_build(subject: Subject, toolchain: Toolchain | None = None) -> Path:
    """By default the plain build, which libFuzzer fuzzes and which judges all fuzzers' finds."""
    if not isinstance(subject, Library):
        raise BenchError(f"{subject.name} has no harness, so only `compare` can run it")
    toolchain = toolchain or stock(checks_of(subject).sanitizer)
    return build(subject, toolchain, [driver("tally"), "-Wl,--wrap=LLVMFuzzerTestOneInput"])


class _Peer:
    """Its inputs are counted by drivers/tally.c."""

    _TALLY = struct.Struct("QQ")

    def _count_in(self, out: Path) -> dict[str, str]:
        (out / "tally").write_bytes(bytes(self._TALLY.size))
        return {"BENCH_TALLY": str(out / "tally")}

    def tally(self, out: Path) -> Tally:
        inputs, input_bytes = self._TALLY.unpack((out / "tally").read_bytes())
        return Tally(inputs, input_bytes, time.time())


#: libFuzzer stops at each bug, and with its old seed it would walk into the same one the same way.
#: It lengthens inputs only after many runs of one process, so that is off where bugs abound.
_AGAIN_AND_AGAIN = """
starts=0
while :; do
  starts=$((starts + 1))
  "$@" -seed=$(($0 * 100000 + starts)) -len_control=$((starts > 50 ? 0 : 100))
done
"""


@dataclass(frozen=True)
class LibFuzzer(_Peer):
    value_profile: bool = False

    corpus: ClassVar[Sequence[str]] = ("corpus/*",)
    suspects: ClassVar[Sequence[str]] = tuple(
        f"artifacts/{kind}-*" for kind in ("crash", "leak", "oom", "timeout")
    )

    @property
    def name(self) -> str:
        return "libFuzzer, value profile" if self.value_profile else "libFuzzer"

    @property
    def identity(self) -> object:
        return (self, clang_version(), _AGAIN_AND_AGAIN)

    def prepare(self, subject: Subject) -> None:
        peer_build(subject)

    def start(self, subject: Subject, seed: int, out: Path) -> tuple[Command, Mapping[str, str]]:
        (out / "corpus").mkdir()
        checks = checks_of(subject)
        command: list[str | Path] = ["sh", "-c", _AGAIN_AND_AGAIN, str(seed), peer_build(subject)]
        command += libfuzzer.flags(checks, out / "artifacts")
        command += [f"-use_value_profile={self.value_profile:d}", "-verbosity=0"]
        command += [
            "-close_fd_mask=3",
            out / "corpus",
            *filter(Path.exists, [seed_folder(subject)]),
        ]
        # Symbolizing is kept off its clock: it would pay for that at every start.
        return command, checks.env("symbolize=0") | self._count_in(out)

    def hints(self, out: Path, log: str) -> Mapping[Path, Hint]:
        parts = re.split(r"Test unit written to (.*)", log)
        said = zip(map(reports.parse, parts[::2]), parts[1::2], strict=False)
        return {
            Path(file): Hint(report.kind, (report.kind, report.frames[:4]))
            for report, file in said
            if report
        }


@dataclass(frozen=True)
class AflPlusPlus(_Peer):
    """Always persistent, with inputs in shared memory, and with cmplog."""

    #: Fuzz a build without the sanitizer, which then sees only inputs with a new set of edges.
    sand: bool = False

    corpus: ClassVar[Sequence[str]] = ("default/queue/id*",)
    suspects: ClassVar[Sequence[str]] = ("default/crashes/id*", "default/hangs/id*")

    @property
    def name(self) -> str:
        return "AFL++, SAND" if self.sand else "AFL++"

    @property
    def identity(self) -> object:
        return (self, aflpp.VERSION, clang_version(), _afl_env(Checks()))

    def prepare(self, subject: Subject) -> None:
        aflpp.fuzzer()
        self._builds(subject)

    def _builds(self, subject: Subject) -> tuple[Path, list[str]]:
        """The build to fuzz, and the options that name the others."""
        mode = "ONLY_FSRV" if self.sand else None
        checked = peer_build(subject, aflpp.toolchain(checks_of(subject).sanitizer, mode))
        options = ["-c", str(peer_build(subject, aflpp.toolchain(None, "CMPLOG")))]
        if self.sand:
            return peer_build(subject, aflpp.toolchain(None)), [*options, "-w", str(checked)]
        return checked, options

    def start(self, subject: Subject, seed: int, out: Path) -> tuple[Command, Mapping[str, str]]:
        (program, options), start = self._builds(subject), seed_folder(subject)
        if not start.exists():
            start = out / "seeds"
            start.mkdir()
            (start / "newline").write_bytes(b"\n")
        command = aflpp.fuzz_command(start, out, [program], "-s", str(seed), *options)
        return command, _afl_env(checks_of(subject)) | self._count_in(out)

    def hints(self, out: Path, log: str) -> Mapping[Path, Hint]:
        return {file: Hint("timeout", file) for file in out.glob("default/hangs/id*")}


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


PEERS: dict[str, Fuzzer] = {
    "libfuzzer": LibFuzzer(),
    "aflpp": AflPlusPlus(),
    "libfuzzer-value-profile": LibFuzzer(value_profile=True),
    "aflpp-sand": AflPlusPlus(sand=True),
}
DEFAULT_PEERS = ("libfuzzer", "aflpp")
