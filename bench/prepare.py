"""The `build` command: all that the measurements need, ahead of them."""

import shlex
from pathlib import Path

from bench import asiago, speed
from bench.build import build, build_objects
from bench.library import Library, distinct
from bench.programs import catalog, replay, seeds
from bench.programs.catalog import Built, Program
from bench.record import record
from bench.settings import Checks
from bench.toolchain import ASIAGO, stock
from bench.versus import neutral
from bench.versus.peers import SET_UPS
from bench.versus.task import Task

SIDES = ("asiago", "peers")


def prepare(subjects: list[Library | Program], sides: list[str], *, rebuild: bool) -> None:
    """`rebuild` captures the asiago builds again; the peers' depend on nothing of ours."""
    libraries = [subject for subject in subjects if isinstance(subject, Library)]
    programs = [subject for subject in subjects if isinstance(subject, Program)]
    if "peers" in sides:
        _peers(libraries, programs)
    if "asiago" in sides:
        # By recipe and package, so that objects shared by several subjects are made once.
        for library in {library.recipe: library for library in libraries}.values():
            build_objects(library, ASIAGO, again=rebuild)
        for library in libraries:
            build(library, ASIAGO)
        for package in dict.fromkeys(program.package for program in programs):
            catalog.build_package(package, ASIAGO, again=rebuild)
        for program in programs:
            replay.record(program)


def command_line(subject: Library | Program) -> str:
    if isinstance(subject, Library):
        built, start = Built(build(subject, ASIAGO)), subject.seed_folder
        checks = Checks.of(subject, leaks=False)
    else:
        built, start, checks = catalog.build(subject, ASIAGO), seeds.folder(subject), Checks()
    command = asiago.fuzz_command(built.executable, checks, start, Path("out"))
    words = ["env", f"ASAN_OPTIONS={checks.env()['ASAN_OPTIONS']}", *map(str, command)]
    return shlex.join([*words, *(["--", *built.arguments] if built.arguments else [])])


def _peers(libraries: list[Library], programs: list[Program]) -> None:
    for library in distinct(libraries):
        speed.peer_build(library)
        record(library)
    for library in libraries:
        build(library, stock("address"))
        task = Task.hunt(library, library.bug, 0) if library.bug else Task(library, Checks(), 0)
        for set_up in [each for peer in SET_UPS.values() for each in peer]:
            set_up.prepare(task)
        neutral.executable(library)
    for program in programs:
        for sanitizer in ("address", "memory"):
            catalog.build(program, stock(sanitizer))
