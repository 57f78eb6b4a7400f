"""Memory and descriptors over a long campaign."""

import contextlib
import os
import signal
import time
from pathlib import Path

from bench import asiago
from bench.cache import files_in, scratch
from bench.process import Process, failure, note
from bench.scale.subject import Subject, status
from bench.table import Table

SAMPLES = 10
#: A paused campaign runs for a part of each of these.
CYCLE_S = 1.0


def table(name: str, minutes: int, jobs: int, duty_percent: int) -> Table:
    header = ["Minutes", "Runs", "Corpus", "Corpus KiB", "asiago MiB", "Descriptors"]
    out = Table("A long campaign", [*header, "Processes", "Their MiB", "Their descriptors"])
    with scratch() as temporary:
        subject, folder = Subject.of(name, Path(temporary)), Path(temporary, "out")
        # A pause must not look like a hang.
        patience = ["--timeout=20s"] if duty_percent < 100 else []
        command = subject.command(folder, f"-j{jobs}", *patience)
        with Process(command, env=subject.checks.env()) as campaign:
            start = time.monotonic()
            for sample in range(1, SAMPLES + 1):
                while time.monotonic() - start < 60 * minutes * sample / SAMPLES:
                    _cycle(campaign.pid, duty_percent / 100)
                if not campaign.running():
                    raise failure(command, campaign.wait(timeout_s=1))
                out.add(f"{minutes * sample / SAMPLES:g}", *_sample(campaign.pid, folder))
                note(f"soak: {' '.join(out.rows[-1])}")
            os.kill(campaign.pid, signal.SIGINT)
            outcome = campaign.wait(timeout_s=120)
            out.failed = outcome.status not in asiago.DID_ITS_JOB
    out.notes.append(f"{name} with {jobs} workers, running {duty_percent}% of the time.")
    return out


def _cycle(pid: int, duty: float) -> None:
    if duty < 1:
        os.kill(pid, signal.SIGSTOP)
        time.sleep(CYCLE_S * (1 - duty))
        os.kill(pid, signal.SIGCONT)
    time.sleep(CYCLE_S * min(duty, 1))


def _sample(pid: int, folder: Path) -> list[str]:
    size = 0
    for file in files_in(folder / "corpus"):
        with contextlib.suppress(FileNotFoundError):
            size += file.stat().st_size
    figures, others = status(folder), _descendants(pid)
    return [
        f"{figures['execs']:,}",
        f"{figures['corpus']:,}",
        f"{size / 1024:,.0f}",
        *_usage([pid]),
        str(len(others)),
        *_usage(others),
    ]


def _descendants(pid: int) -> list[int]:
    children: list[int] = []
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return [each for child in children for each in (child, *_descendants(child))]


def _usage(pids: list[int]) -> list[str]:
    """Resident memory, with shared pages divided among their users, and open descriptors."""
    kib = descriptors = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
            kib += sum(int(line.split()[1]) for line in lines if line.startswith(_OWN))
            descriptors += len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return [f"{kib / 1024:.1f}", str(descriptors)]


#: Pages of files are left out: how they are divided depends on what else runs.
_OWN = ("Pss_Anon:", "Pss_Shmem:")
