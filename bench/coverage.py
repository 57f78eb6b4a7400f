"""Coverage at equal time, with both corpora measured on one neutral llvm-cov build."""

import json
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import asiago, libfuzzer
from bench.build import build
from bench.cache import CACHE, files_in, once, scratch
from bench.library import Library
from bench.machine import cores
from bench.process import BenchError, note, run
from bench.results import Raw, Results
from bench.settings import Checks
from bench.table import Table
from bench.toolchain import ASIAGO, LLVM_COV, driver, stock

DEFAULT_LIBRARIES = ("expat", "pcre", "re2", "libxml2", "freetype_ttf")


@dataclass(frozen=True)
class Options:
    seconds: int = 60
    trials: int = 1
    #: Run the two fuzzers at once, each on its own core.
    together: bool = False


def neutral_build(library: Library) -> Path:
    return build(library, LLVM_COV, [driver("cover")])


def corpora(library: Library) -> list[Path]:
    """The corpora that the latest trials of both fuzzers left."""
    return sorted((CACHE / "campaigns" / library.name).glob("*/corpus"))


def table(libraries: list[Library], options: Options, results: Results) -> Table:
    if options.together and len(cores()) < 2:
        raise BenchError("--together needs two cores")
    header = ["Library", "Release"]
    for unit in ("Branches", "Regions"):
        header += [f"{unit}: libFuzzer", "asiago", "Difference"]
    out = Table(f"Coverage after {options.seconds} s", header)
    for library in libraries:
        try:
            trials = [_trial(library, seed + 1, options, results) for seed in range(options.trials)]
        except BenchError as error:
            out.fail(library.name, error)
            continue
        cells = []
        for unit in ("branches", "regions"):
            theirs = statistics.median(peer[unit] for peer, _ in trials)
            ours = statistics.median(own[unit] for _, own in trials)
            cells += [f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs - 1:+.1%}"]
        out.add(library.name, library.release, *cells)
    order = "side by side, each on its own core" if options.together else "in turn, on one core"
    out.notes.insert(0, f"Trials: {options.trials} (medians). The fuzzers ran {order}.")
    return out


def _trial(library: Library, seed: int, options: Options, results: Results) -> tuple[Raw, Raw]:
    checks = Checks.of(library)
    theirs, ours = build(library, stock("address")), build(library, ASIAGO)
    neutral = neutral_build(library)
    asiago.derive_variants(ours, checks, library.seed_folder)

    def run_theirs(folder: Path) -> None:
        campaign = libfuzzer.Campaign(theirs, checks, folder, library.seeds, seed, cores()[0])
        for _ in campaign.runs(options.seconds, checks.env("symbolize=0")):
            pass

    def run_ours(folder: Path) -> None:
        limits = ["--time", f"{options.seconds}s", "--seed", str(seed)]
        command = asiago.fuzz_command(ours, checks, library.seed_folder, folder, *limits)
        core = cores()[1 if options.together else 0]
        run(command, env=checks.env(), core=core, accept=asiago.DID_ITS_JOB)

    def result(fuzzer: str, identity: object, fuzz: Callable[[Path], None]) -> Raw:
        def measure() -> Raw:
            note(f"coverage: {library.name}, {fuzzer}, trial {seed}")
            folder = once(CACHE / "campaigns" / library.name / f"{fuzzer}-{seed}", fuzz, again=True)
            return _covered(neutral, files_in(folder / "corpus"))

        seeds = [file.read_bytes() for file in library.seeds]
        inputs = (identity, neutral, checks, seeds, options.seconds, options.together)
        return results.get(f"coverage/{library.name}-{fuzzer}-{seed}", inputs, measure)

    peer = partial(result, "libfuzzer", theirs, run_theirs)
    own = partial(result, "asiago", (ours, asiago.identity()), run_ours)
    if not options.together:
        return peer(), own()
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(peer)
        own_result = own()
        return pending.result(), own_result


def _covered(neutral: Path, inputs: list[Path]) -> Raw:
    with scratch() as temporary:
        folder = Path(temporary)
        env = {"LLVM_PROFILE_FILE": f"{folder}/%m.profraw"} | libfuzzer.input_list(folder, inputs)
        run([neutral], env=env)
        profile = folder / "all.profdata"
        run(["llvm-profdata-22", "merge", "-sparse", *folder.glob("*.profraw"), "-o", profile])
        options = ["-summary-only", r"-ignore-filename-regex=/harness\.c", "-num-threads=1"]
        export = run(["llvm-cov-22", "export", neutral, f"-instr-profile={profile}", *options])
    totals = json.loads(export.stdout)["data"][0]["totals"]
    covered: Raw = {unit: totals[unit]["covered"] for unit in ("branches", "regions", "lines")}
    return covered | {"corpus": len(inputs)}
