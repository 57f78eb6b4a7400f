"""Runs campaigns, one on each core, and keeps their scores."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from bench.cache import CACHE, scratch
from bench.library import Library
from bench.machine import on_all_cores
from bench.process import note
from bench.results import Raw, Results
from bench.versus import neutral
from bench.versus.task import Entrant, Score, Task


def scores(
    entrants: Sequence[Entrant], task: Task, trials: int | Sequence[int], results: Results
) -> list[list[Score]]:
    """For each entrant, a score for each trial. Trials take turns, so that drift hits all alike."""
    counts = [trials] * len(entrants) if isinstance(trials, int) else trials
    jobs = [
        (entrant, replace(task, seed=task.seed + trial))
        for trial in range(max(counts))
        for entrant, count in zip(entrants, counts, strict=True)
        if trial < count
    ]
    # All compiling comes first, since it is tied to no core.
    for entrant, trial in jobs:
        if not results.has(*_key(entrant, trial)):
            entrant.prepare(task)
            if task.samples:
                neutral.executable(task.library)

    def score(entrant: Entrant, trial: Task, core: int) -> Score:
        return Score(**results.get(*_key(entrant, trial), partial(_run, entrant, trial, core)))

    every = on_all_cores(partial(score, *job) for job in jobs)
    owners = [entrant for entrant, _ in jobs]
    return [
        [each for owner, each in zip(owners, every, strict=True) if owner is entrant]
        for entrant in entrants
    ]


def corpora(library: Library) -> list[Path]:
    """What the latest campaigns whose coverage was measured have stored."""
    return sorted((CACHE / "campaigns" / library.name).glob("*/corpus"))


def _slug(entrant: Entrant) -> str:
    return re.sub(r"\W+", "-", entrant.name.lower()).strip("-")


def _key(entrant: Entrant, task: Task) -> tuple[str, object]:
    name = f"campaigns/{task.library.name}/{_slug(entrant)}-{task.seconds}s-{task.seed}"
    return name, (task.identity, entrant.identity(task))


def _run(entrant: Entrant, task: Task, core: int) -> Raw:
    note(f"{task.library.name}: {entrant.name}, up to {task.seconds} s, trial {task.seed}")
    with scratch() as temporary:
        folder, store = Path(temporary, "out"), Path(temporary, "store")
        folder.mkdir()
        store.mkdir()
        with neutral.sampled(entrant.corpus(folder), task.samples, store) as gains:
            score = entrant.fuzz(task, folder, core)
        if task.samples:
            score.coverage = neutral.covered(task.library, gains, core)
            kept = CACHE / "campaigns" / task.library.name / f"{_slug(entrant)}-{task.seed}"
            shutil.rmtree(kept, ignore_errors=True)
            kept.mkdir(parents=True)
            store.rename(kept / "corpus")
            for artifacts in folder.glob("artifacts"):
                artifacts.rename(kept / "artifacts")
    return asdict(score)
