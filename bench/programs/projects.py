"""Builds real projects with only CC and CXX set, and fuzzes each for a while."""

import json
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import asiago, debian
from bench.cache import CACHE, digest, once, scratch
from bench.fetch import unpack
from bench.process import BenchError, note, run
from bench.programs import catalog, seeds
from bench.programs.catalog import Package, Program
from bench.results import Raw, Results
from bench.settings import MEMORY_LIMIT_MB, TIMEOUT_S
from bench.table import Table
from bench.toolchain import ASIAGO, CLANG, clang_version

SECONDS = 60
#: How many times plain clang's CPU time a build may take.
MOST_COST = 2.5

_FILE = Package("file", ("./configure --disable-libseccomp", "make"))
_LIBPNG = Package("libpng1.6", ("./configure --disable-static", "make"))
_FRIBIDI = Package(
    "fribidi",
    (
        # Clang leaves a sanitizer's symbols in a library undefined.
        "meson setup build -Ddocs=false ${SANITIZED:+-Db_lundef=false}",
        "ninja -C build -j1",
    ),
)
_WABT = Package(
    "wabt",
    (
        "cmake -B build -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTS=OFF -DBUILD_LIBWASM=OFF",
        "make -C build wasm2wat",
    ),
)

PROJECTS = {
    "binutils": catalog.load("objdump"),
    "file": Program("file", _FILE, "src/file", catalog.load("file").arguments),
    "libpng": Program("pngfix", _LIBPNG, "pngfix", ("@@",)),
    "tcpdump": catalog.load("tcpdump"),
    "fribidi": Program("fribidi", _FRIBIDI, "build/bin/fribidi", ("@@",)),
    "wabt": Program("wasm2wat", _WABT, "build/wasm2wat", ("@@",)),
}

_SANITIZE = "-O2 -gline-tables-only -fsanitize=address,undefined"
_COMPILERS = {
    "plain": {"CC": CLANG, "CXX": "clang++-22"},
    "asiago": {"CC": ASIAGO.cc, "CXX": ASIAGO.cxx},
    # Only for judging findings. The builds run their own tools, whose leaks are not our subject.
    "sanitized": {
        "CC": f"{CLANG} {_SANITIZE}",
        "CXX": f"clang++-22 {_SANITIZE}",
        "SANITIZED": "1",
        "ASAN_OPTIONS": "detect_leaks=0",
    },
}


@dataclass(frozen=True)
class Build:
    root: Path
    cpu_s: float

    def command(self, program: Program) -> list[str]:
        arguments = [argument.format(root=self.root) for argument in program.arguments]
        return [str(self.root / program.executable), *arguments]


def table(names: list[str], seconds: int, results: Results) -> Table:
    if unknown := [name for name in names if name not in PROJECTS]:
        raise BenchError(f"there is no project {unknown[0]}: choose from {', '.join(PROJECTS)}")
    header = ["Project", "clang, CPU s", "asiago-cc, CPU s", "Cost", "Edges from the seeds"]
    header += [f"Edges after {seconds} s", "Findings", "False", "Unconfirmed"]
    result = Table("Real projects", header)
    for name in names:
        program = PROJECTS[name]
        try:
            plain, ours = (build_with(program.package, side) for side in ("plain", "asiago"))
            depends_on = (str(ours.root), program, seconds)
            fuzzed = results.get(name, depends_on, partial(_fuzz, name, ours, seconds))
        except BenchError as error:
            result.fail(name, error)
            continue
        cost = ours.cpu_s / plain.cpu_s
        figures = [f"{plain.cpu_s:.0f}", f"{ours.cpu_s:.0f}", f"{cost:.2f}x"]
        counts = [fuzzed[key] for key in ("before", "after", "findings")]
        counts += [len(fuzzed["false"]), fuzzed["unconfirmed"]]
        result.add(f"{name} ({program.release})", *figures, *map(str, counts))
        faults = [f"plain clang does not reproduce {finding}" for finding in fuzzed["false"]]
        faults += [f"building costs over {MOST_COST} times clang"] * (cost > MOST_COST)
        faults += ["coverage did not grow"] * (fuzzed["after"] <= fuzzed["before"])
        result.notes += [f"{name}: {fault}" for fault in faults]
        result.failed |= bool(faults)
    return result


def build_with(package: Package, side: str) -> Build:
    archive = debian.tarball(package.name)
    needed = build_with(package.needs, side) if package.needs else None

    def make(folder: Path) -> None:
        note(f"building {package.name} ({side})")
        unpack(archive, folder / "src")
        env = {**_COMPILERS[side], **({"NEEDED": str(needed.root)} if needed else {})}
        unset = "unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS; "
        steps = [
            run(["sh", "-c", unset + command], cwd=folder / "src", env=env)
            for command in package.commands
        ]
        (folder / "cpu_s").write_text(str(sum(step.cpu_s for step in steps)))

    version = asiago.identity() if side == "asiago" else clang_version()
    name = f"{package.name}-{side}-{digest(package, archive.name, version)}"
    folder = once(CACHE / "projects" / name, make)
    cpu_s = float((folder / "cpu_s").read_text())
    return Build(folder / "src", cpu_s + (needed.cpu_s if needed else 0))


def _fuzz(name: str, build: Build, seconds: int) -> Raw:
    program = PROJECTS[name]
    executable, *arguments = build.command(program)
    given = seeds.folder(program)

    def call(*words: str | Path) -> str:
        command = [asiago.EXECUTABLE, *words, "--", *arguments]
        with scratch() as folder:
            return run(command, cwd=Path(folder), accept=asiago.DID_ITS_JOB).stdout

    def campaign(out: Path) -> None:
        note(f"fuzzing {name}")
        call("fuzz", executable, "--seeds", given, "--out", out, "--time", f"{seconds}s")

    out = once(build.root.with_name("out"), campaign, again=True)
    findings = asiago.findings(out)
    confirmed = [finding for finding in findings if finding["confirmed"]]
    false = [finding for finding in confirmed if not _is_true(program, finding)]
    return {
        "before": json.loads(call("replay", executable, given, "--json"))["edges_covered"],
        "after": json.loads(run([asiago.EXECUTABLE, "status", out, "--json"]).stdout)[
            "edges_covered"
        ],
        "findings": len(confirmed),
        "unconfirmed": len(findings) - len(confirmed),
        "false": [f"{finding['kind']} from {finding['input']}" for finding in false],
    }


def _is_true(program: Program, finding: Raw) -> bool:
    """Whether a build with plain clang's sanitizers shows the same bug."""
    command = build_with(program.package, "sanitized").command(program)
    command = [finding["input"] if word == "@@" else word for word in command]
    limits = f"max_allocation_size_mb={MEMORY_LIMIT_MB}:hard_rss_limit_mb={MEMORY_LIMIT_MB}"
    env = {"UBSAN_OPTIONS": "print_stacktrace=1:report_error_type=1", "DEBUGINFOD_URLS": ""}
    # An access that lands in a live neighbour shows only with large redzones.
    for redzones in ("", ":redzone=2048"):
        env["ASAN_OPTIONS"] = f"handle_abort=1:handle_sigill=1:{limits}{redzones}"
        with scratch() as folder:
            outcome = run(command, cwd=Path(folder), env=env, timeout_s=30, accept=None)
        if finding["kind"] == "timeout":
            return outcome.wall_s > TIMEOUT_S
        if shows(outcome.stderr, finding):
            return True
    return False


def shows(report: str, finding: Raw) -> bool:
    """Whether the report has the finding's kind, and passes through its line."""
    if finding["kind"] == "out-of-memory":
        return re.search("allocation-size-too-big|out-of-memory|rss limit", report) is not None
    kind = {"memory-leak": "detected memory leaks", "abort": "ABRT"}.get(finding["kind"])
    places = [f"{Path(frame['file']).name}:{frame['line']}" for frame in finding["frames"][:1]]
    has_place = all(re.search(rf"{re.escape(place)}\b", report) for place in places)
    return (kind or finding["kind"]) in report and has_place
