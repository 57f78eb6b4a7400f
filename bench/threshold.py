"""Where the tree stops being cheaper than min-shadow under fork."""

import statistics
from pathlib import Path

from bench import asiago
from bench.cache import BENCH, scratch
from bench.machine import cores
from bench.process import run
from bench.settings import Checks
from bench.table import Table
from bench.toolchain import ASIAGO

ACCESSES = (0, 250, 500, 1000, 2000, 4000, 8000, 16000)
RUNS = 500
ROUNDS = 5


def table() -> Table:
    header = ["Accesses per input", "Tree", "Min-shadow", "Ratio"]
    out = Table("CPU microseconds per input under fork", header)
    with scratch() as temporary:
        program, file = Path(temporary, "accesses"), Path(temporary, "input")
        source = BENCH / "drivers/accesses.c"
        run([ASIAGO.cc, *ASIAGO.flags, *ASIAGO.harness_link_flags, source, "-o", program])
        for accesses in ACCESSES:
            file.write_text(str(accesses))
            rounds = [
                (_cost(program, file, "tree"), _cost(program, file, "min-shadow"))
                for _ in range(ROUNDS)
            ]
            tree, shadow = map(statistics.median, zip(*rounds, strict=True))
            out.add(f"{accesses:,}", f"{tree:.0f}", f"{shadow:.0f}", f"{tree / shadow:.2f}x")
    out.notes.append(f"Medians of {ROUNDS} rounds of {RUNS} runs.")
    return out


def _cost(program: Path, file: Path, metadata: str) -> float:
    options = ["--reset", "fork", "--metadata", metadata, "--repeat", str(RUNS)]
    raw = asiago.replay(program, file, Checks(), *options, core=cores()[0])
    return float(1e6 * raw["cpu_s"] / raw["execs"])
