"""Coverage of any fuzzer's corpus, on one build for llvm-cov."""

import contextlib
import json
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import libfuzzer
from bench.build import build
from bench.cache import files_in, scratch
from bench.library import Library
from bench.process import run
from bench.toolchain import LLVM_COV, driver


def executable(library: Library) -> Path:
    return build(library, LLVM_COV, [driver("cover")])


@contextlib.contextmanager
def sampled(corpus: Path, times: Sequence[float], store: Path) -> Iterator[list[list[Path]]]:
    """While the block runs, notes what `corpus` has gained at each time, the last being the end.

    The files are linked into `store`, since fuzzers delete inputs that they have shortened.
    """
    gains: list[list[Path]] = []
    start, has_ended = time.monotonic(), threading.Event()

    def sample() -> None:
        gains.append([])
        for file in files_in(corpus):
            with contextlib.suppress(FileExistsError, FileNotFoundError):
                (store / file.name).hardlink_to(file)
                gains[-1].append(store / file.name)

    def watch() -> None:
        for at_s in times[:-1]:
            has_ended.wait(start + at_s - time.monotonic())
            sample()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield gains
    finally:
        has_ended.set()
        watcher.join()
    if times:
        sample()


def covered(library: Library, gains: Sequence[Sequence[Path]], core: int) -> list[dict[str, int]]:
    """The branches and regions outside the harness, after each further group of inputs."""
    counts = []
    with scratch() as temporary:
        folder, program = Path(temporary), executable(library)
        profile = folder / "all.profdata"
        for inputs in gains:
            env = {"LLVM_PROFILE_FILE": f"{folder}/%m.profraw"}
            run([program], env=env | libfuzzer.input_list(folder, inputs), core=core)
            raw = list(folder.glob("*.profraw"))
            totals = {}
            if raw:
                run(["llvm-profdata-22", "merge", "-sparse", *raw, "-o", profile], core=core)
                command = ["llvm-cov-22", "export", str(program), f"-instr-profile={profile}"]
                command += ["-summary-only", r"-ignore-filename-regex=/harness\.c"]
                totals = json.loads(run(command, core=core).stdout)["data"][0]["totals"]
            units = ("branches", "regions")
            counts.append({unit: totals[unit]["covered"] if raw else 0 for unit in units})
    return counts
