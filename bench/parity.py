"""Lists the inputs that a plain clang ASan build reports and asiago does not."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from bench import asiago, libfuzzer, reports
from bench.build import build
from bench.cache import files_in, scratch
from bench.library import Library, load
from bench.process import BenchError, failure, note, run
from bench.programs import catalog, replay
from bench.programs.catalog import Program
from bench.record import record
from bench.settings import Checks
from bench.table import Table
from bench.toolchain import ASIAGO, stock
from bench.versus import trial

#: Whether these strike depends on the machine's load and the allocator, not on detection.
_LIMITS = ("timeout", "out-of-memory")
#: Files for each start of libFuzzer, well within the kernel's limit on arguments.
_BATCH = 1000

#: The kind of report for each input of a folder that has one, by file name.
Judge = Callable[[Path], dict[str, str]]
Subject = tuple[list[Path], Judge, Judge]


def table(subjects: list[Library | Program], limit: int | None) -> Table:
    """`limit` cuts each folder of inputs short."""
    header = ["Subject", "Inputs", "Plain ASan reports", "Missed", "Other kind", "Only asiago"]
    out = Table("Parity with plain ASan", header)
    for subject in subjects:
        note(f"parity: {subject.name}")
        try:
            if isinstance(subject, Library):
                _compare(out, subject.name, *_library(subject, limit))
            else:
                _compare(out, subject.name, *_program(subject, limit))
        except BenchError as error:
            out.fail(subject.name, error)
    return out


def _compare(out: Table, name: str, files: list[Path], plain: Judge, own: Judge) -> None:
    origin = {hashlib.sha1(file.read_bytes()).hexdigest(): file for file in files}
    with scratch() as temporary:
        folder = Path(temporary)
        for unique, file in origin.items():
            (folder / unique).write_bytes(file.read_bytes())
        theirs = {file: kind for file, kind in plain(folder).items() if kind not in _LIMITS}
        ours = {file: kind for file, kind in own(folder).items() if kind not in _LIMITS}
    missed = [file for file in theirs if file not in ours]
    other = [file for file in theirs if ours.get(file, theirs[file]) != theirs[file]]
    extra = [file for file in ours if file not in theirs]
    out.add(name, *map(str, [len(origin), len(theirs), len(missed), len(other), len(extra)]))
    out.failed |= bool(missed)
    # Every miss is listed; of the harmless differences, one example each.
    lines = [
        f"- {name}: plain ASan {theirs.get(file, 'clean')}, asiago {ours.get(file, 'clean')}: "
        f"`{origin[file]}`"
        for file in [*missed, *other[:1], *extra[:1]]
    ]
    if lines:
        out.notes.append("\n".join(lines))


def _library(library: Library, limit: int | None) -> Subject:
    # A fixed release is judged on the inputs that broke the old one.
    recording = record(load(library.name))
    folders = [recording / name for name in ("inputs", "corpus", "artifacts")]
    for corpus in trial.corpora(library):
        folders += [corpus, corpus.with_name("artifacts")]
    files = [*library.repros, *library.seeds, *_first(folders, limit)]
    checks = Checks.of(library)
    plain, own = build(library, stock("address")), build(library, ASIAGO)
    return (
        files,
        lambda folder: _libfuzzer_reports(plain, checks, files_in(folder)),
        lambda folder: asiago.reported(asiago.replay(own, folder, checks)),
    )


def _libfuzzer_reports(executable: Path, checks: Checks, inputs: list[Path]) -> dict[str, str]:
    """Runs many inputs in one process, and one that stops it again alone."""
    found = {}
    with scratch() as temporary:
        flags = libfuzzer.flags(checks, Path(temporary))
        env = checks.env("symbolize=0")
        while inputs:
            batch = inputs[:_BATCH]
            command: list[str | Path] = [executable, *flags, *batch]
            outcome = run(command, env=env, accept=None)
            started = len(re.findall(r"Running: /", outcome.stderr))
            if started == 0:
                raise failure(command, outcome)
            if outcome.status != 0:
                alone = run([executable, *flags, batch[started - 1]], env=env, accept=None)
                if report := reports.parse(alone.stderr):
                    found[batch[started - 1].name] = report.kind
            inputs = inputs[started:]
    return found


def _program(program: Program, limit: int | None) -> Subject:
    recording, checks = replay.record(program), Checks()
    files = _first([recording / "inputs", recording / "out/corpus"], limit)
    files += [Path(finding["input"]) for finding in asiago.findings(recording / "out")]
    plain, own = catalog.build(program, stock("address")), catalog.build(program, ASIAGO)

    def theirs(folder: Path) -> dict[str, str]:
        return dict(replay.fork_server(plain, files_in(folder), checks)["reported"])

    def ours(folder: Path) -> dict[str, str]:
        raw = asiago.replay(own.executable, folder, checks, arguments=own.arguments)
        return asiago.reported(raw)

    return files, theirs, ours


def _first(folders: list[Path], limit: int | None) -> list[Path]:
    return [file for folder in folders for file in files_in(folder)[:limit]]
