"""Runs libFuzzer, and starts it again when it stops on a bug."""

import itertools
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.process import Outcome, failure, run
from bench.settings import MEMORY_LIMIT_MB, TIMEOUT_S, Checks


def flags(checks: Checks, artifacts: Path) -> list[str]:
    artifacts.mkdir(parents=True, exist_ok=True)
    return [
        f"-timeout={TIMEOUT_S}",
        f"-rss_limit_mb={MEMORY_LIMIT_MB}",
        f"-detect_leaks={checks.leaks:d}",
        f"-artifact_prefix={artifacts}/",
    ]


def input_list(folder: Path, inputs: Iterable[Path]) -> dict[str, str]:
    """Writes the list that the drivers read, and gives the setting that names it."""
    path = folder / "inputs.txt"
    path.write_text("".join(f"{file}\n" for file in inputs))
    return {"BENCH_INPUTS": str(path)}


@dataclass
class Campaign:
    """Keeps its corpus in `folder`/corpus, and the inputs that stopped it in `folder`/artifacts."""

    executable: Path
    checks: Checks
    folder: Path
    seeds: list[Path]
    seed: int

    def __post_init__(self) -> None:
        self.corpus = self.folder / "corpus"
        self.corpus.mkdir(parents=True)
        for file in self.seeds:
            shutil.copy(file, self.corpus)
        self._starts = itertools.count(1)

    def start(self, seconds: float, env: Mapping[str, str]) -> Outcome:
        """One run on the corpus so far, until a bug or for about `seconds`."""
        command: list[str | Path] = [
            self.executable,
            *flags(self.checks, self.folder / "artifacts"),
            # A new seed each time, or a restart would walk into the same bug the same way.
            f"-seed={self.seed * 100_000 + next(self._starts)}",
            self.corpus,
        ]
        # Ended from outside: -max_total_time counts whole seconds, and overruns by up to two.
        outcome = run(command, env=env, timeout_s=seconds, accept=None)
        if outcome.wall_s < seconds and "INFO: Seed:" not in outcome.stderr:
            raise failure(command, outcome)
        return outcome
