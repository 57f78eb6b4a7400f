"""What the commands' options have in common."""

import argparse
from collections.abc import Sequence
from typing import TypeAlias

from bench import library
from bench.library import Library
from bench.process import BenchError
from bench.programs import catalog
from bench.programs.catalog import Program

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

#: One library of each kind, for deciding whether a change helps.
_TUNING = [
    "demangler",
    "libjpeg_turbo",
    "libpng",
    "libraw",
    "libtiff",
    "mbedtls_x509",
    "mruby",
    "yara_rules",
]


def command(
    commands: Commands, name: str, does: str, names: str, *, kept: bool = True
) -> argparse.ArgumentParser:
    sub = commands.add_parser(name, help=does, description=does)
    sub.add_argument("names", nargs="*", metavar="NAME", help=names)
    if kept:
        sub.add_argument("--fresh", action="store_true", help="ignore kept results")
    return sub


def count(sub: argparse.ArgumentParser, flag: str, default: int | None, does: str) -> None:
    does += f" (default: {default or 'all'})"
    sub.add_argument(flag, type=_positive, default=default, metavar="N", help=does)


def _positive(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def subjects(names: Sequence[str], *, fixed: bool = False) -> list[Library | Program]:
    """Each name is that of a library, a program, or a group of them."""
    aside = [name for name in library.names() if library.load(name).set_aside]
    groups = {
        "libraries": [name for name in library.names() if name not in aside],
        "tuning": _TUNING,
        "set-aside": aside,
        "programs": catalog.names(),
    }
    known = [*library.names(), *catalog.names()]
    expanded = dict.fromkeys(each for name in names for each in groups.get(name, [name]))
    if unknown := [name for name in expanded if name not in known]:
        raise BenchError(f"there is no {unknown[0]}: choose from {', '.join([*groups, *known])}")
    return [
        catalog.load(name) if name in groups["programs"] else library.load(name, fixed=fixed)
        for name in expanded
    ]
