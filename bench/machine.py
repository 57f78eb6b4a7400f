"""The hardware that the figures belong to."""

import functools
import os
import platform
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import TypeVar

_Result = TypeVar("_Result")


def cores() -> list[int]:
    """The cores that we may use, last first: the first one tends to serve the interrupts."""
    return sorted(os.sched_getaffinity(0), reverse=True)


def processor(cpuinfo: str) -> str:
    """With its family and model, since a virtual machine gives many generations one name."""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", cpuinfo, re.MULTILINE))
    name: str = fields.get("model name", platform.machine())
    if "cpu family" in fields and "model" in fields:
        return f"{name} (family {fields['cpu family']}, model {fields['model']})"
    return name


@functools.cache
def hardware() -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    return (
        f"{processor(Path('/proc/cpuinfo').read_text())}, {os.cpu_count()} cores, "
        f"{memory / 2**30:.0f} GiB, {system}, Linux {platform.release()}"
    )


def on_all_cores(
    jobs: Iterable[Callable[[int], _Result]], stop: Event | None = None
) -> list[_Result]:
    """Runs the jobs side by side. Each is called with a core that it has to itself.

    After a failure or Ctrl-C no further job starts, and `stop` tells those that run.
    """
    free: SimpleQueue[int] = SimpleQueue()
    for core in cores():
        free.put(core)

    def on_a_core(job: Callable[[int], _Result]) -> _Result:
        core = free.get()
        try:
            return job(core)
        finally:
            free.put(core)

    with ThreadPoolExecutor(len(cores())) as pool:
        try:
            return list(pool.map(on_a_core, jobs))
        except BaseException:
            if stop:
                stop.set()
            raise
