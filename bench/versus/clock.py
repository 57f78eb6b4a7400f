"""The CPU time of a running process tree, which is every fuzzer's clock."""

import bisect
import os
import time
from pathlib import Path

_TICKS_PER_S = os.sysconf("SC_CLK_TCK")
_COMPILER = "asiago-cc"


class Clock:
    """Stands still while asiago derives a variant, since the peers were compiled beforehand."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._compilers: dict[int, float] = {}
        #: The time of day of each reading, with the reading.
        self._readings = [(time.time(), 0.0)]

    def with_compilers(self) -> float:
        return self._tree(self._pid)

    def read(self) -> float:
        own = self.with_compilers() - sum(self._compilers.values())
        # A process that ends while the tree is walked is missed once.
        self._readings.append((time.time(), max(own, self._readings[-1][1])))
        return self._readings[-1][1]

    def at(self, time_of_day: float) -> float:
        """What the clock showed when a file got this time stamp."""
        index = bisect.bisect(self._readings, (time_of_day,))
        if index in (0, len(self._readings)):
            return self._readings[max(index - 1, 0)][1]
        (start, before), (end, after) = self._readings[index - 1 : index + 1]
        return before + (after - before) * (time_of_day - start) / (end - start)

    def _tree(self, pid: int) -> float:
        try:
            name, _, rest = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(") ")
            lists = [task / "children" for task in Path(f"/proc/{pid}/task").iterdir()]
        except OSError:
            return 0.0
        # User and system time, of the process and of the children that it has waited for.
        seconds = sum(map(int, rest.split()[11:15])) / _TICKS_PER_S
        children = [child for each in lists for child in _pids(each)]
        seconds += sum(map(self._tree, children))
        if name.endswith(f"({_COMPILER}"):
            for child in children:
                self._compilers.pop(child, None)
            self._compilers[pid] = max(seconds, self._compilers.get(pid, 0.0))
        return seconds


def _pids(children: Path) -> list[int]:
    try:
        return list(map(int, children.read_text().split()))
    except OSError:
        return []
