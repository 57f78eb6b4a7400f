"""Fails if a campaign has found a bug on a line whose checks are all proved safe.

Usage: check-proofs.py PROGRAM OUT...

It takes `asiago` from the PATH.
"""

import json
import subprocess
import sys
from pathlib import PurePath
from typing import Any

# No check reports these.
UNCHECKED = {"abort", "exit", "out-of-memory", "stack-overflow", "timeout"}


def asiago(*arguments: str) -> Any:
    return json.loads(subprocess.check_output(["asiago", *arguments, "--json"]))


def place(sanitizer: str, row: dict[str, Any]) -> tuple[str, str, int]:
    return sanitizer, PurePath(row["file"]).name, row["line"]


def main(program: str, *folders: str) -> int:
    listing = asiago("targets", program)
    safe, targets = (
        {place(row["sanitizer"], row) for row in listing[key]} for key in ("safe", "targets")
    )
    bugs = [
        (finding["id"], way)
        for folder in folders
        for finding in asiago("findings", folder)
        for way in finding.get("ways", [finding])
        if way["frames"] and way["kind"] not in UNCHECKED
    ]
    wrong = [
        (name, bug)
        for name, bug in bugs
        if place(bug["sanitizer"], bug["frames"][0]) in safe - targets
    ]
    for name, bug in wrong:
        print("{} is a {} at {file}:{line}".format(name, bug["kind"], **bug["frames"][0]))
    print(f"{len(wrong)} of {len(bugs)} bugs lie on the {len(safe - targets)} safe lines")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
