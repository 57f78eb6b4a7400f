"""How the time to resume grows with the corpus."""

import hashlib
from pathlib import Path

from bench import asiago
from bench.cache import BENCH, scratch
from bench.machine import cores
from bench.process import note, run
from bench.scale.subject import Subject, status
from bench.table import Table

#: One count from each of the buckets in which an edge is new.
COUNTS = (1, 2, 3, 4, 8, 16, 32, 128)


def table(inputs: int) -> Table:
    out = Table("Resuming", ["Inputs", "Kept", "Seconds", "CPU seconds", "Ratio of seconds"])
    with scratch() as temporary:
        subject = Subject.of(str(BENCH / "drivers/wide.c"), Path(temporary))
        first = None
        for size in (inputs // 10, inputs):
            note(f"resume: {size:,} inputs")
            folder = Path(temporary, str(size))
            subject.fuzz(folder, "--runs=1", cores=cores()[:1])
            for number in range(size):
                edge, count = divmod(number, len(COUNTS))
                data = bytes([edge // 256 % 256, edge % 256, COUNTS[count]])
                (folder / "corpus" / hashlib.sha1(data).hexdigest()).write_bytes(data)
            command = subject.command(folder, f"--runs={size + 1}")
            outcome = run(
                command, env=subject.checks.env(), core=cores()[0], accept=asiago.DID_ITS_JOB
            )
            first = first or outcome.wall_s
            kept = sum(each["finds"] for each in status(folder)["stages"] if each["name"] == "load")
            times = (f"{outcome.wall_s:.2f}", f"{outcome.cpu_s:.2f}")
            out.add(f"{size:,}", f"{kept:,}", *times, f"{outcome.wall_s / first:.1f}x")
    out.notes.append("The whole command, with `--runs` set to end it once every input has run.")
    return out
