"""The command line."""

import argparse
import shlex
import signal
from collections.abc import Iterator, Sequence
from functools import partial

from bench import aflpp, asiago, lazy_set_up, library, parity, speed, threshold, upkeep
from bench.arguments import command as add_command
from bench.arguments import count, subjects
from bench.demo import demo
from bench.library import Library
from bench.machine import hardware
from bench.prepare import SIDES, command_line, prepare
from bench.process import BenchError, note
from bench.programs import catalog, cost, projects, servers, under_afl
from bench.results import Results
from bench.scale import resume, soak, workers
from bench.table import Table
from bench.toolchain import clang_version
from bench.versus import commands as versus


def main(words: Sequence[str]) -> int:
    """0: all was measured. 1: a row failed, or parity found a miss. 2: nothing could be done."""
    arguments = parser().parse_args(words)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _dispatch(arguments, words)
    except BenchError as error:
        note(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        note("interrupted: the same command goes on from here")
        return 130


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="python3 -m bench",
        description="Compares asiago with libFuzzer, AFL++ and the stock sanitizers.",
    )
    top.set_defaults(fresh=False)
    commands = top.add_subparsers(dest="command", required=True)
    command = partial(add_command, commands)
    versus.declare(commands)

    both = "libraries, programs or groups of them"
    usual = f"{both} (default: {' '.join(versus.DEFAULTS['versus'])})"
    sub = command("build", "build all that trials need", usual, kept=False)
    sub.add_argument("--only", choices=SIDES, help="build one side")
    sub.add_argument("--rebuild", action="store_true", help="capture the asiago builds again")

    sub = commands.add_parser("command", help="build for asiago, and print the command to fuzz")
    sub.add_argument("name", metavar="NAME", help="a library or a program")

    sub = command("speed", "inputs per CPU second", "libraries (default: all)")
    count(sub, "--seconds", speed.Options.seconds, "CPU seconds for each measurement")
    count(sub, "--rounds", speed.Options.rounds, "measurements of each side")
    sub.add_argument("--no-leaks", action="store_true", help="leak detection off on both sides")

    two = f"libraries (default: {' '.join(upkeep.DEFAULT_LIBRARIES)})"
    sub = command("upkeep", "the time that taint and the graph take", two)
    count(sub, "--seconds", 300, "length of each campaign")
    sub = command("sanitizers", "the speed of the default sanitizers against address alone", two)
    count(sub, "--seconds", 20, "length of each campaign")
    sub = commands.add_parser("large", help="start-up and memory on a large program")
    count(sub, "--seconds", 60, "length of the campaign")

    sub = command("programs", "cost per input of programs with main", "programs (default: all)")
    count(sub, "--inputs", cost.Options.inputs, "use the first N recorded inputs")
    count(sub, "--rounds", cost.Options.rounds, "measurements of each mode")
    modes = [mode.name for mode in cost.MODES]
    sub.add_argument("--modes", nargs="+", choices=modes, default=modes, help="default: all")

    does = "build real projects with only CC and CXX set, and fuzz each"
    sub = command("projects", does, f"projects (default: {' '.join(projects.PROJECTS)})")
    count(sub, "--seconds", projects.SECONDS, "length of each campaign")

    does = "fuzz real servers, against a client and a fresh plain server for each input"
    sub = command("servers", does, f"servers (default: {' '.join(servers.SERVERS)})", kept=False)
    count(sub, "--seconds", 20, "length of each campaign")

    does = "inputs per second under afl-fuzz, against AFL++'s own ASan build"
    sub = command("afl", does, f"programs (default: {' '.join(under_afl.DEFAULT_PROGRAMS)})")
    count(sub, "--runs", under_afl.Options.runs, "inputs for each measurement")
    count(sub, "--rounds", under_afl.Options.rounds, "measurements of each side")

    does = "list inputs that plain ASan reports and asiago does not"
    sub = command("parity", does, f"{both} (default: all)", kept=False)
    count(sub, "--inputs", None, "use the first N inputs of each folder")
    sub.add_argument("--fixed", action="store_true", help="use the releases that fix the bugs")

    one = "a library, or the path of a harness or of its one C file (default: expat)"
    sub = commands.add_parser("workers", help="two workers against one, and the cost of sharing")
    sub.add_argument("name", nargs="?", default="expat", metavar="NAME", help=one)
    count(sub, "--seconds", 6, "length of each campaign")
    count(sub, "--rounds", 3, "campaigns of each kind")

    sub = commands.add_parser("soak", help="memory and descriptors over a long campaign")
    sub.add_argument("name", nargs="?", default="expat", metavar="NAME", help=one)
    count(sub, "--minutes", 30, "length of the campaign")
    count(sub, "--jobs", 2, "workers")
    count(sub, "--duty", 100, "percent of the time in which the campaign is not paused")

    sub = commands.add_parser("resume", help="resuming a corpus against one a tenth its size")
    count(sub, "--inputs", 100_000, "size of the larger corpus")

    commands.add_parser("lazy", help="live speed on a harness with 50 ms of lazy set-up")
    commands.add_parser("threshold", help="where min-shadow overtakes the tree under fork")
    commands.add_parser("demo", help="find a known overflow in c-ares")
    return top


def _dispatch(arguments: argparse.Namespace, words: Sequence[str]) -> int:
    if arguments.command == "demo":
        demo()
        return 0
    if arguments.command == "command":
        print(*map(command_line, subjects([arguments.name])), sep="\n")
        return 0
    if arguments.command == "build":
        sides = [arguments.only] if arguments.only else list(SIDES)
        prepare(
            subjects(arguments.names or versus.DEFAULTS["versus"]), sides, rebuild=arguments.rebuild
        )
        return 0
    footer = (
        f"`{shlex.join(['python3', '-m', 'bench', *words])}` with {asiago.version()}, "
        f"clang and libFuzzer {clang_version()}, AFL++ {aflpp.VERSION}, on {hardware()}."
    )
    failed = False
    for table in _tables(arguments):
        print(table, flush=True)
        failed |= table.failed
    print(footer)
    return int(failed)


def _tables(arguments: argparse.Namespace) -> Iterator[Table]:
    results = Results(fresh=arguments.fresh)
    match arguments.command:
        case name if name in versus.DEFAULTS:
            yield from versus.tables(arguments, results)
        case "speed":
            timing = speed.Options(arguments.seconds, arguments.rounds, not arguments.no_leaks)
            yield speed.table(_libraries(arguments.names or ["libraries"]), timing, results)
        case "upkeep" | "sanitizers":
            chosen = _libraries(arguments.names or upkeep.DEFAULT_LIBRARIES)
            weigh = upkeep.shares if arguments.command == "upkeep" else upkeep.three_sanitizers
            yield weigh(chosen, arguments.seconds, results)
        case "large":
            yield upkeep.large(arguments.seconds)
        case "programs":
            programs = [catalog.load(name) for name in arguments.names or catalog.names()]
            modes = tuple(mode for mode in cost.MODES if mode.name in arguments.modes)
            options = cost.Options(arguments.inputs, arguments.rounds, modes)
            yield from cost.tables(programs, options, results)
        case "workers":
            yield from workers.tables(arguments.name, arguments.seconds, arguments.rounds)
        case "soak":
            yield soak.table(arguments.name, arguments.minutes, arguments.jobs, arguments.duty)
        case "resume":
            yield resume.table(arguments.inputs)
        case "projects":
            yield projects.table(
                arguments.names or [*projects.PROJECTS], arguments.seconds, results
            )
        case "servers":
            yield servers.table(arguments.names or [*servers.SERVERS], arguments.seconds)
        case "afl":
            programs = list(map(catalog.load, arguments.names or under_afl.DEFAULT_PROGRAMS))
            bounds = under_afl.Options(arguments.runs, arguments.rounds)
            yield under_afl.table(programs, bounds, results)
        case "lazy":
            yield lazy_set_up.table()
        case "threshold":
            yield threshold.table()
        case "parity":
            names = arguments.names or ["libraries", "programs"]
            yield parity.table(subjects(names, fixed=arguments.fixed), arguments.inputs)


def _libraries(names: Sequence[str]) -> list[Library]:
    return [library.load(subject.name) for subject in subjects(names)]
