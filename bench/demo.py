"""`make demo`: finds a known overflow in an old release of c-ares."""

import shlex
import shutil
import subprocess

from bench import asiago, reports
from bench.build import build
from bench.cache import CACHE
from bench.library import load
from bench.process import BenchError, note
from bench.settings import Checks
from bench.toolchain import ASIAGO


def demo() -> None:
    library = load("cares_query")
    executable = build(library, ASIAGO, again=True)
    out = CACHE / "demo"
    shutil.rmtree(out, ignore_errors=True)
    options = ["--stop-on-finding", "--time", "2m"]
    command = asiago.fuzz_command(executable, Checks(), library.seed_folder, out, *options)
    note(f"$ {shlex.join(map(str, command))}")
    # On our own terminal: what asiago prints is the demonstration.
    status = subprocess.run(command, check=False).returncode
    for finding in asiago.findings(out):
        if library.bug and finding["confirmed"] and reports.of_finding(finding).is_of(library.bug):
            top = next(f for f in finding["frames"] if f["function"] == library.bug.top_frames[0])
            print(f"\nConfirmed in {library.release}: {finding['kind']} in {top['function']}")
            print(f"  at    {top['file']}:{top['line']}\n  input {finding['input']}")
            return
    raise BenchError(f"asiago ended with status {status} and has not confirmed the overflow")
