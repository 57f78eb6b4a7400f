"""Two workers against one, and what sharing costs a worker and a fleet's server."""

import shutil
import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.cache import scratch
from bench.machine import cores
from bench.process import BenchError, Process, note, run
from bench.results import Raw
from bench.scale.subject import Subject
from bench.table import Table

#: The first campaign grows a corpus that the timed ones start from, so both sides run like inputs.
WARM_UP_S = 5
IDLE_S = 5
#: The size that the costs are worked out for.
CORPUS, NODES = 100_000, 1000


def tables(name: str, seconds: int, rounds: int) -> list[Table]:
    if len(cores()) < 2:
        raise BenchError("this needs two cores")
    with scratch() as temporary:
        folder = Path(temporary)
        subject = Subject.of(name, folder)
        young = subject.fuzz(folder / "start", "-j2", f"--time={WARM_UP_S}", cores=cores()[:2])
        return [_speed(subject, folder, seconds, rounds), _sharing(subject, folder, young)]


def _speed(subject: Subject, folder: Path, seconds: int, rounds: int) -> Table:
    header = ["Round", "One worker", "Two workers", "Ratio", "Two campaigns", "Ratio", "Sharing"]
    out = Table("Inputs in the same time", header)

    def fuzz(name: str, seed: int, on: list[int]) -> Raw:
        out = folder / f"{name}-{seed}"
        shutil.copytree(folder / "start/corpus", out.with_suffix(".seeds"))
        options = [f"-j{len(on)}", f"--time={seconds}", f"--seed={seed}"]
        return subject.fuzz(out, *options, f"--seeds={out.with_suffix('.seeds')}", cores=on)

    ratios, ceilings = [], []
    for seed in range(1, rounds + 1):
        note(f"workers: round {seed}")
        one, two = fuzz("one", seed, cores()[:1]), fuzz("two", seed, cores()[:2])
        with ThreadPoolExecutor(2) as pool:
            pair = [pool.submit(fuzz, f"apart{core}", seed, [core]) for core in cores()[:2]]
            apart = sum(campaign.result()["execs"] for campaign in pair)
        ratios.append(two["execs"] / one["execs"])
        ceilings.append(apart / one["execs"])
        out.add(
            str(seed),
            f"{one['execs']:,}",
            f"{two['execs']:,}",
            f"{ratios[-1]:.2f}x",
            f"{apart:,}",
            f"{ceilings[-1]:.2f}x",
            f"{two['sharing_s'] / (2 * seconds):.2%}",
        )
    medians = [f"{statistics.median(each):.2f}x" for each in (ratios, ceilings)]
    out.add("Median", "", "", medians[0], "", medians[1])
    out.notes.append(
        f"{seconds} s each, every worker pinned with its program to one core. Two campaigns that "
        "share nothing show what the machine allows."
    )
    return out


def _sharing(subject: Subject, folder: Path, young: Raw) -> Table:
    at_scale = f"For {CORPUS:,} inputs and {NODES:,} nodes"
    out = Table("The cost of sharing", ["What", "Measured", at_scale])
    each_s = young["sharing_s"] / max(young["shared_runs"], 1)
    in_all = f"{CORPUS * each_s:.0f} s of each worker"
    out.add("A worker's time for another's input", f"{1e6 * each_s:.0f} µs", in_all)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    options = ["--bind", "127.0.0.1", "--port", port, "--save", ""]
    with Process(["redis-server", *options], cwd=folder):
        fleet = f"--fleet=redis://127.0.0.1:{port}"
        time.sleep(0.5)
        subject.fuzz(folder / "start", fleet, "--time=1", cores=cores()[:1])
        filled = _server(port)
        subject.fuzz(folder / "late", fleet, "--time=2", cores=cores()[:1])
        joined = _server(port)
        keys = [f"asiago:{subject.program.name}:{name}" for name in ("known", "inputs")]
        inputs = int(_ask(port, "SCARD", keys[0]))
        stored = sum(int(_ask(port, "MEMORY", "USAGE", key, "SAMPLES", "0")) for key in keys)
    memory, idle = stored / inputs, _idle(folder, port)
    sent, cpu = ((joined[name] - filled[name]) / inputs for name in ("sent", "cpu"))
    for what, measured, in_all in [
        ("memory for an input", f"{memory:,.0f} bytes", f"{CORPUS * memory / 1e6:,.0f} MB"),
        ("traffic for a delivery", f"{sent:,.0f} bytes", f"{CORPUS * NODES * sent / 1e9:,.0f} GB"),
        ("time for a delivery", f"{1e6 * cpu:.1f} µs", f"{CORPUS * NODES * cpu:,.0f} s"),
        ("time for a node with no news", f"{1e6 * idle:.0f} µs/s", f"{NODES * idle:.2f} cores"),
    ]:
        out.add(f"The server's {what}", measured, in_all)
    out.notes.append(f"Measured on {young['shared_runs']:,} shared runs and {inputs:,} inputs.")
    return out


def _ask(port: str, *command: str) -> str:
    return run(["redis-cli", "-h", "127.0.0.1", "-p", port, *command]).stdout


def _idle(folder: Path, port: str) -> float:
    """The server's CPU seconds per second for a node that finds nothing, less those for none."""
    subject = Subject.of(str(Path(__file__).parents[1] / "drivers/inert.c"), folder)
    with Process(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""], cwd=folder):
        time.sleep(0.5)
        start = _server(port)["cpu"]
        time.sleep(IDLE_S)
        alone = _server(port)["cpu"]
        fleet = f"--fleet=redis://127.0.0.1:{port}"
        subject.fuzz(folder / "idle", fleet, f"--time={IDLE_S}", cores=cores()[:1])
        return (_server(port)["cpu"] - alone - (alone - start)) / IDLE_S


def _server(port: str) -> dict[str, float]:
    lines = _ask(port, "INFO").splitlines()
    info = dict(line.split(":", 1) for line in lines if ":" in line)
    cpu = float(info["used_cpu_sys"]) + float(info["used_cpu_user"])
    return {"sent": float(info["total_net_output_bytes"]), "cpu": cpu}
