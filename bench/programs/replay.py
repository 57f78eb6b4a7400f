"""Records a program's inputs, and replays them under a stock sanitizer's fork server."""

import json
import os
import signal
from pathlib import Path

from bench import asiago, reports
from bench.cache import CACHE, digest, files_in, once, scratch
from bench.libfuzzer import input_list
from bench.process import BenchError, note, run
from bench.programs import seeds
from bench.programs.catalog import Built, Program, build
from bench.results import Raw
from bench.settings import Checks
from bench.toolchain import ASIAGO, driver

COUNT = 5000
RUNS = 50_000


def record(program: Program) -> Path:
    """A folder with inputs/, a sample of a short campaign's mutations, and its out/."""
    start = seeds.folder(program)

    def make(folder: Path) -> None:
        built, checks = build(program, ASIAGO), Checks()
        note(f"recording inputs of {program.name}")
        options = ["--record", str(folder / "inputs"), "--record-count", str(COUNT)]
        options += ["--runs", str(RUNS), "--seed", "1", "--no-net", "--", *built.arguments]
        command = asiago.fuzz_command(built.executable, checks, start, folder / "out", *options)
        run(command, env=checks.env(), accept=asiago.DID_ITS_JOB)
        if not files_in(folder / "inputs"):
            raise BenchError(f"asiago recorded no input of {program.name}")

    key = digest(program, program.release, start, COUNT, RUNS)
    return once(CACHE / "recordings" / f"{program.name}-{key}", make)


def fork_server(built: Built, inputs: list[Path], checks: Checks, core: int | None = None) -> Raw:
    """`execs`, `cpu_s`, `page_faults`, and under `reported` the kind of report by file name."""
    preload = f"LD_PRELOAD={driver('fork_server', shared=True)}"
    with scratch() as temporary:
        env = checks.env("symbolize=0", f"log_path={temporary}/log")
        env |= input_list(Path(temporary), inputs)
        # Set through env(1), or the server would take the place of taskset's main.
        command = ["env", preload, "LD_BIND_NOW=1", str(built.executable), *built.arguments]
        raw: Raw = json.loads(run(command, env=env, core=core).stdout)
        kinds = [
            _kind(Path(temporary, f"log.{pid}"), status) for pid, status in raw.pop("children")
        ]
    pairs = zip(inputs, kinds, strict=True)
    return raw | {"reported": {file.name: kind for file, kind in pairs if kind}}


def _kind(log: Path, wait_status: int) -> str | None:
    """None for a program that ended by itself, whatever it thought of its input."""
    if wait_status and log.exists() and (report := reports.parse(log.read_text(errors="replace"))):
        return report.kind
    if not os.WIFSIGNALED(wait_status):
        return None
    number = signal.Signals(os.WTERMSIG(wait_status))
    return {signal.SIGALRM: "timeout", signal.SIGABRT: "abort"}.get(number, number.name)
