"""Live speed on a harness whose first input pays for a costly set-up."""

import re
from pathlib import Path

from bench import asiago
from bench.cache import BENCH, scratch
from bench.machine import cores
from bench.process import failure, run
from bench.settings import Checks
from bench.table import Table
from bench.toolchain import ASIAGO, stock

SECONDS = 5


def table() -> Table:
    checks, core = Checks(leaks=True), cores()[0]
    with scratch() as temporary:
        folder = Path(temporary)
        for toolchain in (stock("address"), ASIAGO):
            flags = [*toolchain.flags, *toolchain.harness_link_flags]
            source = BENCH / "drivers/lazy_set_up.c"
            run([toolchain.cc, *flags, source, "-o", folder / toolchain.name])

        command: list[str | Path] = [folder / "address", f"-max_total_time={SECONDS}"]
        peer = run(command, cwd=folder, env=checks.env(), core=core)
        if not (done := re.search(r"Done (\d+) runs", peer.stderr)):
            raise failure(command, peer)
        theirs = int(done[1]) / peer.wall_s

        program, no_seeds, out = folder / ASIAGO.name, folder / "none", folder / "out"
        asiago.derive_variants(program, checks, no_seeds)
        command = asiago.fuzz_command(program, checks, no_seeds, out, "--time", f"{SECONDS}s")
        run(command, env=checks.env(), core=core)
        status = asiago.status(out)
        ours = status["execs"] / status["elapsed_s"]
    result = Table("Inputs per second after a lazy set-up", ["libFuzzer+ASan", "asiago", "Ratio"])
    result.add(f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs:.2f}x")
    return result
