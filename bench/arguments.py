"""What the commands' options have in common."""

import argparse
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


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
