"""Records a sample of libFuzzer's own mutations, so that neither side replays ours."""

import struct
from pathlib import Path

from bench.build import build
from bench.cache import CACHE, digest, files_in, once
from bench.libfuzzer import Campaign
from bench.library import Library
from bench.process import BenchError, note
from bench.settings import Checks
from bench.toolchain import driver, stock

COUNT = 2000
CPU_S = 5
MAX_LENGTH = 4096

# `struct sample` of drivers/record.c.
HEADER = struct.Struct("<Q")
SLOT = struct.Struct(f"<I{MAX_LENGTH}s")


def record(library: Library) -> Path:
    """A folder with inputs/ (the sample), corpus/, and artifacts/ (what stopped the run)."""

    def make(folder: Path) -> None:
        wrap = "-Wl,--wrap=LLVMFuzzerTestOneInput"
        recorder = build(library, stock("address"), [driver("record"), wrap])
        note(f"recording inputs of {library.name}")
        sample = folder / "sample"
        sample.write_bytes(bytes(HEADER.size + COUNT * SLOT.size))
        # The recorder drops leaking inputs itself, so that a shallow leak does not end each run.
        checks = Checks.of(library, leaks=False)
        env = checks.env("symbolize=0") | {
            "BENCH_SAMPLE": str(sample),
            "BENCH_DROP_LEAKS": f"{Checks.of(library).leaks:d}",
        }
        campaign = Campaign(recorder, checks, folder, library.seeds, seed=1)
        spent = 0.0
        while spent < CPU_S:
            skip = {"BENCH_SKIP": str(len(files_in(campaign.corpus)) + 1)}
            spent += campaign.start(max(CPU_S - spent, 1), env | skip).cpu_s
        inputs = read_sample(sample.read_bytes())
        if not inputs:
            raise BenchError(f"{library.name} ran no input to its end: see {folder}/artifacts")
        (folder / "inputs").mkdir()
        for index, content in enumerate(inputs):
            (folder / "inputs" / f"{index:05}").write_bytes(content)
        sample.unlink()

    seeds = [file.read_bytes() for file in library.seeds]
    key = digest(library.recipe, library.harness.read_bytes(), seeds, COUNT, CPU_S)
    return once(CACHE / "recordings" / f"{library.name}-{key}", make)


def read_sample(sample: bytes) -> list[bytes]:
    slots = SLOT.iter_unpack(sample[HEADER.size :])
    return [content[:length] for length, content in slots if length]
