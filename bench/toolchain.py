"""The ways in which one source is compiled."""

import functools
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from bench.cache import BENCH, CACHE, digest, file_digest, once, scratch
from bench.process import run

CLANG = "clang-22"
EXECUTABLES = Path(os.environ.get("ASIAGO_BENCH_BIN", BENCH.parent / "target/release")).resolve()


@dataclass(frozen=True)
class Toolchain:
    name: str
    cc: str
    cxx: str
    flags: tuple[str, ...]
    #: Added for the units of a harness, and for its link.
    harness_flags: tuple[str, ...] = ()
    harness_link_flags: tuple[str, ...] = ()
    #: Set for the compiler. `name` must tell toolchains apart that differ only in this.
    env: tuple[tuple[str, str], ...] = ()

    @property
    def key(self) -> str:
        version = _capture_format(self.cc) if self.name == "asiago" else clang_version()
        return digest(self.name, self.flags, self.harness_flags, version)


@functools.cache
def _capture_format(cc: str) -> str:
    """What this asiago-cc makes of one small harness. Builds of it that agree share their work."""
    with scratch() as temporary:
        shutil.copy(BENCH / "drivers/inert.c", temporary)
        flags = ["-O2", "-fsanitize=fuzzer", "-fdebug-compilation-dir=."]
        run([cc, *flags, "inert.c", "-o", "inert"], cwd=Path(temporary))
        return file_digest(Path(temporary, "inert"))


@functools.cache
def clang_version() -> str:
    return run([CLANG, "-dumpversion"]).stdout.strip()


_FUZZER = (("-fsanitize=fuzzer-no-link",), ("-fsanitize=fuzzer",))


def capturing(executables: Path) -> Toolchain:
    """The asiago-cc in this folder."""
    cc, cxx = (str(executables / wrapper) for wrapper in ("asiago-cc", "asiago-c++"))
    return Toolchain("asiago", cc, cxx, ("-O2",), *_FUZZER)


ASIAGO = capturing(EXECUTABLES)
NEUTRAL = Toolchain(
    "neutral",
    CLANG,
    "clang++-22",
    ("-O0",),
    ("-fsanitize-coverage=edge,no-prune,inline-bool-flag,pc-table,control-flow",),
    # A build's own test programs lack our driver, and clang has no default for this callback.
    env=(("LDFLAGS", "-Wl,--defsym=__sanitizer_cov_cfs_init=__sanitizer_cov_pcs_init"),),
)


def stock(sanitizer: str) -> Toolchain:
    """Plain clang with its own sanitizer runtime; a harness is linked with libFuzzer."""
    flags: tuple[str, ...] = ("-O2", "-gline-tables-only", f"-fsanitize={sanitizer}")
    if sanitizer == "undefined":
        flags += ("-fno-sanitize-recover=all",)
    return Toolchain(sanitizer, CLANG, "clang++-22", flags, *_FUZZER)


def driver(name: str, *, shared: bool = False) -> Path:
    """Compiles drivers/NAME.c with no instrumentation, to an object or a shared library."""
    return _compile(name, f"{name}.so", "-shared") if shared else _compile(name, f"{name}.o", "-c")


def reaper() -> Path:
    """Put before a command, it makes `Outcome.cpu_s` that of the whole process tree."""
    return _compile("reaper", "reaper", "-pie")


def _compile(name: str, file: str, kind: str) -> Path:
    source = BENCH / "drivers" / f"{name}.c"
    flags = ["-O2", "-Wall", "-Werror", "-fPIC", kind]
    texts = [path.read_bytes() for path in (source, source.with_name("driver.h"))]
    folder = CACHE / "drivers" / f"{name}-{digest(texts, clang_version())}"
    return once(folder, lambda out: run([CLANG, *flags, source, "-o", out / file])) / file
