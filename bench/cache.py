"""Where things are kept, and folders that are made once for each set of inputs."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

BENCH = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("ASIAGO_BENCH_CACHE", Path.home() / ".cache/asiago-bench")).resolve()


def digest(*parts: object) -> str:
    """A short name for `parts`, which must be JSON values, paths or bytes."""
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()[:12]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path) -> list[Path]:
    """The files of `folder` by name; none if it does not exist."""
    return sorted(path for path in folder.glob("*") if path.is_file())


def once(folder: Path, make: Callable[[Path], object], *, again: bool = False) -> Path:
    """Has `make` fill the empty `folder`, unless an earlier call ran to its end.

    The folder is filled in place, since debug information records its path. A lock makes a
    second benchmark process wait for the first.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    done = folder.with_name(folder.name + ".done")
    with folder.with_name(folder.name + ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if again or not (done.exists() and folder.exists()):
            done.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            done.touch()
    return folder


def scratch() -> tempfile.TemporaryDirectory[str]:
    """A temporary folder on the cache's file system, so that hard links and renames work."""
    (CACHE / "tmp").mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=CACHE / "tmp")


def link_into(folder: Path, files: list[Path]) -> Path:
    """Makes `folder` hold exactly `files`, which are in the cache and have distinct names."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for file in files:
        (folder / file.name).hardlink_to(file)
    return folder
