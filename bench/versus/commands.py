"""The commands that run whole campaigns, and the two forms of the benchmark that join them."""

import argparse
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import library
from bench.arguments import Commands, command, count
from bench.library import Library
from bench.results import Results
from bench.table import Table
from bench.toolchain import EXECUTABLES
from bench.versus import ablations, bugs, compare, coverage, guidance, rates
from bench.versus.own import Asiago
from bench.versus.pilot import Pilot

FORMS = {
    "full": ["bugs", "coverage", "rates", "ablations"],
    "quick": [
        "bugs --cap 20 --trials 1 --no-pilot",
        "coverage --seconds 20 --trials 1 --no-pilot",
        "rates --seconds 5",
    ],
}
NAMES = ("bugs", "coverage", "rates", "compare", "ablations", "directed", "together")


def declare(commands: Commands) -> None:
    def hunt(name: str, does: str, default: str, trials: int) -> argparse.ArgumentParser:
        sub = command(commands, name, does, f"libraries (default: {default})")
        count(sub, "--cap", bugs.Options.cap_s, "seconds after which a trial is a miss")
        count(sub, "--trials", trials, "campaigns of each kind")
        return sub

    for form, lines in FORMS.items():
        sub = commands.add_parser(form, help="; ".join(lines), description="; ".join(lines))
        sub.add_argument("--fresh", action="store_true", help="ignore kept results")

    no_pilot = "libFuzzer as it comes and AFL++ with cmplog, in place of each one's best set-up"
    sub = hunt("bugs", "time to bug", "all with a known bug", bugs.Options.trials)
    count(sub, "--peer-trials", None, "how many of the trials the peers run too")
    count(sub, "--screen", None, "trials after which only the better peer goes on")
    sub.add_argument("--no-pilot", action="store_true", help=no_pilot)

    names = f"libraries (default: {' '.join(coverage.DEFAULT_LIBRARIES)})"
    sub = command(commands, "coverage", "coverage at equal time", names)
    count(sub, "--seconds", coverage.Options.seconds, "length of each campaign")
    count(sub, "--trials", coverage.Options.trials, "campaigns of each fuzzer")
    sub.add_argument("--no-pilot", action="store_true", help=no_pilot)
    sub.add_argument("--plot", type=Path, metavar="FILE", help="draw the curves, as SVG")
    sub.add_argument("--together", action="store_true", help="no effect: every core is used")

    names = f"libraries (default: {' '.join(rates.DEFAULT_LIBRARIES)})"
    sub = command(commands, "rates", "inputs per CPU second in live campaigns", names)
    count(sub, "--seconds", rates.SECONDS, "length of each campaign")

    sub = command(commands, "compare", "live rates of two builds or two sets of flags", names)
    count(sub, "--seconds", compare.SECONDS, "length of each campaign")
    count(sub, "--trials", compare.TRIALS, "seeds, each of which both sides run")
    does = "the folder of the base's executables (default: this build)"
    sub.add_argument("--base", type=Path, default=EXECUTABLES, metavar="DIR", help=does)
    sub.add_argument("--base-flags", type=shlex.split, default=[], help="for the base's campaigns")
    sub.add_argument("--flags", type=shlex.split, default=[], help="for this build's campaigns")

    sub = hunt("ablations", "time to bug with one part off", "the hard bugs", 5)
    parts = list(ablations.PARTS)
    sub.add_argument("--parts", nargs="+", choices=parts, default=parts, help="default: all")

    hunt("directed", "time to bug with its trace", "the hard bugs", 5)
    hunt("together", "time to bug with all sanitizers", "the quick bugs", 1)


def tables(arguments: argparse.Namespace, results: Results) -> Iterator[Table]:
    def chosen(default: Sequence[str]) -> list[Library]:
        return [library.load(name) for name in arguments.names or default]

    pilot = Pilot(seconds=0) if getattr(arguments, "no_pilot", False) else Pilot()
    if arguments.command == "coverage":
        length = coverage.Options(arguments.seconds, arguments.trials, pilot, arguments.plot)
        yield coverage.table(chosen(coverage.DEFAULT_LIBRARIES), length, results)
        return
    if arguments.command == "rates":
        yield rates.table(chosen(rates.DEFAULT_LIBRARIES), arguments.seconds, results)
        return
    if arguments.command == "compare":
        base = Asiago(tuple(arguments.base_flags), arguments.base.resolve())
        pair = compare.Pair(
            base, Asiago(tuple(arguments.flags)), arguments.seconds, arguments.trials
        )
        yield compare.table(chosen(rates.DEFAULT_LIBRARIES), pair, results)
        return
    fewer = [getattr(arguments, name, None) for name in ("peer_trials", "screen")]
    options = bugs.Options(arguments.cap, arguments.trials, pilot, *fewer)
    hard, quick = library.with_bug(quick=False), library.with_bug(quick=True)
    match arguments.command:
        case "bugs":
            yield from bugs.tables(chosen([*hard, *quick]), options, results)
        case "ablations":
            yield ablations.table(chosen(hard), arguments.parts, options, results)
        case "directed":
            yield guidance.directed(chosen(hard), options, results)
        case "together":
            yield guidance.together(chosen(quick), options, results)
