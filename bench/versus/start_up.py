"""The wait before the first input, when no variant is in asiago's cache."""

import time
from collections.abc import Sequence
from pathlib import Path

from bench.cache import files_in, scratch
from bench.machine import cores
from bench.process import Process, failure
from bench.results import Raw, Results
from bench.table import Table
from bench.toolchain import reaper
from bench.versus.clock import Clock
from bench.versus.fuzzers import Asiago, Subject


def table(subjects: Sequence[Subject], builds: Sequence[Asiago], results: Results) -> Table:
    header = ["Library", *(each.name for each in builds)]
    out = Table("CPU seconds until the first input is stored, from an empty cache", header)
    for subject in subjects:
        waits = (_wait(each, subject, results)["cpu_s"] for each in builds)
        out.add(subject.name, *(f"{wait:.1f}" for wait in waits))
    return out


def _wait(fuzzer: Asiago, subject: Subject, results: Results) -> Raw:
    def measure() -> Raw:
        with scratch() as temporary:
            out = Path(temporary, "out")
            command, env = fuzzer.start(subject, 1, out)
            env = {**env, "ASIAGO_CACHE": f"{temporary}/cache"}
            with Process([reaper(), *command], env=env, core=cores()[0]) as process:
                while not files_in(out / "corpus"):
                    if not process.running():
                        raise failure(command, process.abandon())
                    time.sleep(0.03)
                cpu_s = Clock(process.pid).with_compilers()
                process.abandon()
        return {"cpu_s": cpu_s}

    return results.get(
        f"start-up/{subject.name}", (fuzzer.identity, fuzzer.built(subject)), measure
    )
