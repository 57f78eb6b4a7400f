"""Calls the asiago command."""

import functools
import json
import os
from collections.abc import Sequence
from pathlib import Path

from bench.cache import digest, file_digest, scratch
from bench.process import BenchError, failure, run
from bench.results import Raw
from bench.settings import Checks
from bench.toolchain import EXECUTABLES

EXECUTABLE = EXECUTABLES / "asiago"

#: 1 says that there were findings.
DID_ITS_JOB = (0, 1)


@functools.cache
def identity(executables: Path = EXECUTABLES) -> str:
    """Changes with the executables, and so retires the results that older ones gave."""
    if not (executables / "asiago").exists():
        raise BenchError(f"{executables / 'asiago'} is missing: run `cargo build --release`")
    return digest(file_digest(executables / "asiago"), file_digest(executables / "asiago-cc"))


def version() -> str:
    return f"{run([EXECUTABLE, '--version']).stdout.strip()} (build {identity()})"


def fuzz_command(
    program: Path,
    checks: Checks,
    seeds: Path,
    out: Path,
    *options: str | Path,
    executables: Path = EXECUTABLES,
) -> list[str | Path]:
    given = ["--seeds", str(seeds)] if seeds.exists() else []
    sanitizers = ["--sanitizers", checks.sanitizers]
    return [executables / "asiago", "fuzz", program, "--out", out, *given, *sanitizers, *options]


def replay(
    program: Path,
    inputs: Path,
    checks: Checks,
    *options: str,
    arguments: Sequence[str] = (),
    core: int | None = None,
    executables: Path = EXECUTABLES,
) -> Raw:
    command: list[str | Path] = [executables / "asiago", "replay", program, inputs, "--json"]
    command += ["--sanitizers", checks.sanitizers, *options]
    if arguments:
        command += ["--", *arguments]
    outcome = run(command, env=checks.env(), core=core, accept=DID_ITS_JOB)
    if not outcome.stdout:
        raise failure(command, outcome)
    result: Raw = json.loads(outcome.stdout)
    return result


def reported(replayed: Raw) -> dict[str, str]:
    """The kind of report for each input that had one, by the input's file name."""
    return {Path(row["input"]).name: row["kind"] for row in replayed["results"] if row["kind"]}


def findings(out: Path) -> list[Raw]:
    """Empty until the campaign has made its folder."""
    outcome = run([EXECUTABLE, "findings", out, "--json"], accept=None)
    return json.loads(outcome.stdout) if outcome.status in DID_ITS_JOB else []


def status(out: Path) -> Raw:
    result: Raw = json.loads(run([EXECUTABLE, "status", out, "--json"]).stdout)
    return result


def targets(program: Path) -> Raw:
    result: Raw = json.loads(run([EXECUTABLE, "targets", program, "--json"]).stdout)
    return result


def cache() -> str:
    return os.environ.get("ASIAGO_CACHE", "")


def derive_variants(
    program: Path,
    checks: Checks,
    seeds: Path,
    arguments: Sequence[str] = (),
    executables: Path = EXECUTABLES,
) -> None:
    """Fills asiago's cache, so that a timed campaign compiles nothing, as its peer does not."""
    with scratch() as temporary:
        folder = Path(temporary)
        options = ["--runs", "500", *(["--", *arguments] if arguments else [])]
        command = fuzz_command(
            program, checks, seeds, folder / "out", *options, executables=executables
        )
        run(command, env=checks.env(), accept=DID_ITS_JOB)
        (folder / "input").write_bytes(b"\n")
        stock = ("--metadata", "stock")
        replay(
            program, folder / "input", checks, *stock, arguments=arguments, executables=executables
        )
