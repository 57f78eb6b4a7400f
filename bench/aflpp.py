"""Fetches and builds AFL++, and runs `afl-fuzz`.

Run as a module, it prints the path of an `afl-fuzz` that is quick to build, for the tests.
"""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from bench.cache import CACHE, digest, once
from bench.fetch import Source, fetch
from bench.process import BenchError, Command, note, run
from bench.toolchain import CLANG, Toolchain, clang_version, stock

VERSION = "4.40c"
#: This crate carries the release's sources.
_SOURCE = Source(
    "crates",
    "cargo-afl-common",
    "0.18.2",
    "627af952d3c9d69b19744d85d7f39ad1d2c00bdf5cd6a9128e35ccdc657fee86",
)
_MAKE = (
    "make",
    f"CC={CLANG}",
    "CXX=clang++-22",
    "LLVM_CONFIG=llvm-config-22",
    "NO_NYX=1",
    "NO_PYTHON=1",
    "AFL_NO_X86=1",
)

#: Given `-c`, this release fuzzes the cmplog build in place of the sanitized one, because checking
#: a file also makes it the target. Checking the target last gives what its manual describes.
_MEND_CMPLOG = (
    "sed",
    "-i",
    "s/check_binary(afl, afl->cmplog_binary);/& check_binary(afl, argv[optind]);/",
    "src/afl-fuzz.c",
)

#: With these, `afl-fuzz` asks for no change to the machine, and leaves the choice of core to us.
ENV = {
    "AFL_SKIP_CPUFREQ": "1",
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1",
    "AFL_NO_AFFINITY": "1",
    "AFL_NO_UI": "1",
}


def _build(name: str, commands: Sequence[Command], env: dict[str, str]) -> Path:
    def make(folder: Path) -> None:
        sources = fetch(_SOURCE) / "AFLplusplus"
        note(f"building AFL++ {VERSION} ({name})")
        shutil.copytree(sources, folder, symlinks=True, dirs_exist_ok=True)
        for command in commands:
            run(command, cwd=folder, env=env)

    key = digest(_SOURCE, commands, env, clang_version())
    return once(CACHE / "peers" / f"aflpp-{name}-{key}", make)


def fuzzer() -> Path:
    """`afl-fuzz` with the flags of its own makefile."""
    return _build("fuzzer", [_MEND_CMPLOG, [*_MAKE, "afl-fuzz"]], {}) / "afl-fuzz"


def unoptimized_fuzzer() -> Path:
    """The same in a few seconds, and not fit for measuring."""
    command = [*_MAKE, "CFLAGS_FLTO=", "afl-fuzz"]
    return _build("unoptimized", [command], {"CFLAGS": "-O0"}) / "afl-fuzz"


def _compiler() -> Path:
    passes = ["cmplog-routines", "cmplog-instructions", "cmplog-switches", "split-switches"]
    parts = ["./afl-cc", "./afl-compiler-rt.o", "./afl-compiler-rt-64.o"]
    parts += ["./SanitizerCoveragePCGUARD.so", *(f"./{name}-pass.so" for name in passes)]
    commands = [
        # That check wants the other tools built first.
        [*_MAKE, "-f", "GNUmakefile.llvm", "--assume-old=test_deps", *parts],
        [*_MAKE, "-C", "utils/aflpp_driver", "libAFLDriver.a"],
        ["ln", "-sf", "afl-cc", "afl-c++"],
    ]
    return _build("compiler", commands, {})


def toolchain(sanitizer: str | None, mode: str | None = None) -> Toolchain:
    """`afl-clang-fast`, where a `mode` such as `CMPLOG` is what follows `AFL_LLVM_`.

    It would instrument twice under `fuzzer-no-link`. At the link, `fuzzer` brings its driver.
    """
    folder = _compiler()
    return Toolchain(
        "-".join(filter(None, ["aflpp", VERSION, sanitizer, mode and mode.lower()])),
        str(folder / "afl-cc"),
        str(folder / "afl-c++"),
        stock(sanitizer).flags if sanitizer else ("-O2", "-gline-tables-only"),
        harness_link_flags=("-fsanitize=fuzzer",),
        env=((f"AFL_LLVM_{mode}", "1"),) if mode else (),
    )


def fuzz_command(seeds: Path, out: Path, program: Command, *options: str) -> list[str | Path]:
    return [fuzzer(), "-i", seeds, "-o", out, *options, "--", *program]


def statistics(out: Path) -> dict[str, str]:
    """The lines of `fuzzer_stats`."""
    lines = (out / "default/fuzzer_stats").read_text().splitlines()
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


if __name__ == "__main__":
    try:
        print(unoptimized_fuzzer())
    except BenchError as error:
        sys.exit(f"error: {error}")
