"""The hardware that the figures belong to."""

import functools
import os
import platform
import re
from pathlib import Path


def cores() -> list[int]:
    """The cores that we may use, last first: the first one tends to serve the interrupts."""
    return sorted(os.sched_getaffinity(0), reverse=True)


@functools.cache
def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{memory / 2**30:.0f} GiB, {system}, Linux {platform.release()}"
    )
