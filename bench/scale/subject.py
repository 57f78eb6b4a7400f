"""A program to run campaigns on."""

import json
from dataclasses import dataclass
from pathlib import Path

from bench import asiago, library
from bench.build import build
from bench.process import run
from bench.results import Raw
from bench.settings import Checks
from bench.toolchain import ASIAGO


@dataclass(frozen=True)
class Subject:
    program: Path
    checks: Checks
    seeds: Path

    @staticmethod
    def of(name: str, folder: Path) -> "Subject":
        """A library, the path of a harness, or one in a C file, which is compiled into `folder`."""
        if name.endswith(".c"):
            program = folder / Path(name).stem
            run([ASIAGO.cc, *ASIAGO.flags, *ASIAGO.harness_link_flags, name, "-o", program])
            subject = Subject(program, Checks(leaks=True), folder / "no-seeds")
        elif "/" in name:
            subject = Subject(Path(name).resolve(), Checks(leaks=True), folder / "no-seeds")
        else:
            chosen = library.load(name)
            subject = Subject(build(chosen, ASIAGO), Checks.of(chosen), chosen.seed_folder)
        asiago.derive_variants(subject.program, subject.checks, subject.seeds)
        return subject

    def command(self, out: Path, *options: str) -> list[str | Path]:
        return asiago.fuzz_command(self.program, self.checks, self.seeds, out, *options)

    def fuzz(self, out: Path, *options: str, cores: list[int]) -> Raw:
        """Runs a campaign on these cores alone, and gives its status."""
        pin = ["taskset", "-c", ",".join(map(str, cores))]
        run([*pin, *self.command(out, *options)], env=self.checks.env(), accept=asiago.DID_ITS_JOB)
        return status(out)


def status(out: Path) -> Raw:
    result: Raw = json.loads(run([asiago.EXECUTABLE, "status", out, "--json"]).stdout)
    return result
