"""The commands that only build."""

import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bench.build import build_objects
from bench.library import Library
from bench.machine import on_all_cores
from bench.programs import catalog
from bench.toolchain import ASIAGO
from bench.versus.fuzzers import DEFAULT_PEERS, PEERS, Asiago, Subject, checks_of
from bench.versus.trial import Trial

SIDES = ("asiago", "peers")


def prepare(subjects: Sequence[Subject], sides: Sequence[str], *, rebuild: bool) -> None:
    """All that trials need. `rebuild` captures the asiago builds again."""
    libraries = [subject for subject in subjects if isinstance(subject, Library)]
    if rebuild:
        # By recipe and package, so that objects shared by several subjects are made once.
        for library in {library.recipe: library for library in libraries}.values():
            build_objects(library, ASIAGO, again=True)
        for package in {each.package for each in subjects if not isinstance(each, Library)}:
            catalog.build_package(package, ASIAGO, again=True)
    trials = [Trial(Asiago(), each, 0, 0) for each in subjects if "asiago" in sides]
    if "peers" in sides:
        trials += [Trial(PEERS[peer], each, 0, 0) for each in libraries for peer in DEFAULT_PEERS]
    on_all_cores(partial(_prepare, trial) for trial in trials)


def _prepare(trial: Trial, _core: int) -> None:
    trial.prepare()


def command_line(subject: Subject) -> str:
    options = f"ASAN_OPTIONS={checks_of(subject).env()['ASAN_OPTIONS']}"
    return shlex.join(["env", options, *map(str, Asiago().command(subject, Path("out")))])
