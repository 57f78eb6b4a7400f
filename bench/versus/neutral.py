"""Coverage of any fuzzer's corpus over time, on one build that belongs to none of them."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from bench import libfuzzer
from bench.build import build
from bench.cache import scratch
from bench.library import Library
from bench.process import run
from bench.toolchain import NEUTRAL, driver

#: Each time at which the count of branches rose, with the new count.
Curve = list[tuple[float, int]]


def executable(library: Library) -> Path:
    return build(library, NEUTRAL, [driver("cover")])


def curve(program: Path, inputs: Sequence[tuple[float, Path]], core: int | None = None) -> Curve:
    """`inputs` are files with the times at which they were stored."""
    ordered = sorted(inputs)
    with scratch() as temporary:
        env = libfuzzer.input_list(Path(temporary), (file for _, file in ordered))
        gains = list(map(int, run([program], env=env, core=core).stdout.split()))
    steps = zip(ordered, gains, accumulate(gains), strict=True)
    return [(at_s, count) for (at_s, _), gain, count in steps if gain]
