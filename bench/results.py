"""Raw results, kept so that an interrupted benchmark resumes and a peer is measured once."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.cache import CACHE, digest
from bench.machine import hardware

Raw = dict[str, Any]


@dataclass(frozen=True)
class Results:
    #: Measure again even where a result is kept.
    fresh: bool = False
    folder: Path = CACHE / "results"

    def _path(self, name: str, depends_on: object) -> Path:
        return self.folder / f"{name}-{digest(depends_on, hardware())}.json"

    def has(self, name: str, depends_on: object) -> bool:
        return not self.fresh and self._path(name, depends_on).exists()

    def get(self, name: str, depends_on: object, measure: Callable[[], Raw]) -> Raw:
        """The kept result of `name` for these inputs on this hardware, or else a new one."""
        path = self._path(name, depends_on)
        if not self.has(name, depends_on):
            text = json.dumps(measure(), indent=1)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_text(text)
            path.with_suffix(".part").replace(path)
        result: Raw = json.loads(path.read_text())
        return result
