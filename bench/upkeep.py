"""What guidance and the default sanitizers cost a live campaign."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import asiago
from bench.build import build
from bench.cache import scratch
from bench.library import Library
from bench.machine import cores, on_all_cores
from bench.process import Process, failure, note, run
from bench.programs import catalog, projects, seeds
from bench.results import Raw, Results
from bench.settings import Checks
from bench.table import Table, mean_ratio
from bench.toolchain import ASIAGO

DEFAULT_LIBRARIES = ("expat", "oniguruma")
_THREE = Checks("address,undefined", leaks=True)
#: For x86 alone, objdump has fewer than 100,000 blocks.
_MORE_TARGETS = "--enable-targets=aarch64-linux-gnu,arm-linux-gnueabi,riscv64-linux-gnu"


def shares(libraries: list[Library], seconds: int, results: Results) -> Table:
    header = ["Library", "Taint", "Graph", "Both"]
    out = Table(f"Share of a default campaign of {seconds} seconds", header)
    jobs = [partial(_campaign, each, _THREE, seconds, (), results) for each in _ready(libraries)]
    for library, status in zip(libraries, on_all_cores(jobs), strict=True):
        parts = _upkeep(status)
        out.add(library.name, *(f"{part:.1%}" for part in [*parts, sum(parts)]))
    return out


def three_sanitizers(libraries: list[Library], seconds: int, results: Results) -> Table:
    header = ["Library", "`address`", "`address,leak,undefined`", "Ratio"]
    out, ratios = Table("Inputs per second under `--sanitize always`", header), []
    for library in _ready(libraries, Checks()):
        flags = ("--sanitize", "always")
        jobs = [
            partial(_campaign, library, one, seconds, flags, results) for one in (Checks(), _THREE)
        ]
        one, three = (status["execs"] / status["elapsed_s"] for status in on_all_cores(jobs))
        ratios.append(three / one)
        out.add(library.name, f"{one:,.0f}", f"{three:,.0f}", f"{ratios[-1]:.2f}x")
    out.add("Geometric mean", "", "", mean_ratio(ratios))
    return out


def large(seconds: int) -> Table:
    """The start of a campaign whose variants are in the cache, and the engine's peak memory."""
    program = catalog.load("objdump")
    configure, *rest = program.package.commands
    package = replace(program.package, commands=(f"{configure} {_MORE_TARGETS}", *rest))
    executable, *arguments = projects.build_with(package, "asiago").command(program)
    with scratch() as temporary:

        def command(out: str, *limit: str) -> list[str | Path]:
            folders = (seeds.folder(program), Path(temporary, out))
            fuzz = asiago.fuzz_command(Path(executable), _THREE, *folders, *limit)
            return [*fuzz, "--", *arguments]

        run(command("cold", "--runs", "1"), env=_THREE.env(), accept=asiago.DID_ITS_JOB)
        timed = command("warm", "--time", f"{seconds}s")
        started, start_s, peak_kb = time.monotonic(), 0.0, 0
        with Process(timed, env=_THREE.env(), core=cores()[0]) as process:
            while process.running():
                peak_kb = max(peak_kb, process.peak_kb())
                if not start_s and any(Path(temporary, "warm", "corpus").glob("*")):
                    start_s = time.monotonic() - started
                time.sleep(0.02)
            outcome = process.wait(timeout_s=1)
        if outcome.status not in asiago.DID_ITS_JOB:
            raise failure(timed, outcome)
        upkeep = sum(_upkeep(asiago.status(Path(temporary, "warm"))))
    header = [
        "Program",
        "Blocks",
        "Seconds to the first stored input",
        "Engine's peak MB",
        "Upkeep",
    ]
    out = Table(f"A warm start, and {seconds} seconds of fuzzing", header)
    blocks = asiago.targets(Path(executable))["blocks_total"]
    out.add(program.name, f"{blocks:,}", f"{start_s:.2f}", f"{peak_kb / 1000:.0f}", f"{upkeep:.1%}")
    return out


def _upkeep(status: Raw) -> list[float]:
    """The shares of the wall time that taint and the graph took."""
    share = {activity["name"]: activity["share"] for activity in status["activities"]}
    return [share.get("taint", 0), share.get("graph", 0)]


def _ready(libraries: list[Library], *more: Checks) -> list[Library]:
    for library in libraries:
        for checks in (_THREE, *more):
            asiago.derive_variants(build(library, ASIAGO), checks, library.seed_folder)
    return libraries


def _campaign(
    library: Library,
    checks: Checks,
    seconds: int,
    flags: Sequence[str],
    results: Results,
    core: int,
) -> Raw:
    own = build(library, ASIAGO)

    def measure() -> Raw:
        note(f"upkeep: {library.name}, {checks.sanitizers}")
        with scratch() as temporary:
            out, limits = Path(temporary, "out"), ["--time", f"{seconds}s", "--seed", "1"]
            command = asiago.fuzz_command(own, checks, library.seed_folder, out, *limits, *flags)
            run(command, env=checks.env(), core=core, accept=asiago.DID_ITS_JOB)
            return asiago.status(out)

    depends_on = (own, asiago.identity(), checks, seconds, flags)
    return results.get(f"upkeep/{library.name}", depends_on, measure)
