"""Runs the trials that are not kept yet, one on each core, within a time budget."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bench.machine import on_all_cores
from bench.process import BenchError, note
from bench.results import Results
from bench.versus.trial import Record, Trial


def run(
    trials: Sequence[Trial], results: Results, minutes: float
) -> dict[Trial, Record | BenchError]:
    """Starts them in their order. One that would end after `minutes` is left out."""
    deadline, stop = time.monotonic() + 60 * minutes, threading.Event()
    done: dict[Trial, Record | BenchError] = {}
    #: A fuzzer with a subject, if it could not be built.
    broken: dict[Trial, BenchError] = {}

    def in_time(trial: Trial) -> bool:
        return time.monotonic() + trial.seconds < deadline and not stop.is_set()

    def prepare(trial: Trial, _: int) -> None:
        try:
            if in_time(trial):
                trial.prepare()
        except BenchError as error:
            broken[trial] = error

    def measure(trial: Trial, core: int) -> None:
        if not results.has(*trial.key):
            if error := broken.get(replace(trial, seed=0)):
                done[trial] = error
            if error or not in_time(trial):
                return
            note(str(trial))
        try:
            done[trial] = Record.of(results.get(*trial.key, partial(trial.run, core, stop)))
        except BenchError as error:
            done[trial] = error

    # All compiling comes first, since it is tied to no core.
    builds = dict.fromkeys(replace(each, seed=0) for each in trials if not results.has(*each.key))
    on_all_cores((partial(prepare, trial) for trial in builds), stop)
    on_all_cores((partial(measure, trial) for trial in trials), stop)
    if left := len(trials) - len(done):
        note(f"{left} trials did not fit into {minutes:g} minutes: the same command goes on")
    return done
