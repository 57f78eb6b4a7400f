"""Fetches pinned releases through the registries' own clients."""

import os
import sys
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from bench import debian
from bench.cache import CACHE, file_digest, once, scratch
from bench.process import BenchError, note, run


@dataclass(frozen=True)
class Source:
    registry: str
    package: str
    version: str
    #: Guards the download. Left out of the repr, and so of the names of builds.
    sha256: str | None = field(default=None, repr=False)


def fetch(source: Source) -> Path:
    """The unpacked release. Nothing may write into it."""

    def download(folder: Path) -> None:
        note(f"fetching {source.package} {source.version}")
        with scratch() as temporary:
            archive = _CLIENTS[source.registry](source, Path(temporary))
            if source.sha256 not in (None, found := file_digest(archive)):
                raise BenchError(
                    f"{archive.name} has SHA-256 {found}, but {source.sha256} is pinned: "
                    "check which mirror your package client uses"
                )
            unpack(archive, folder)

    name = f"{source.registry}-{source.package}-{source.version}"
    return once(CACHE / "sources" / name, download)


def unpack(archive: Path, folder: Path) -> None:
    """Puts the content of the archive's one top folder into the empty `folder`."""
    with scratch() as temporary:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as file:
                file.extractall(temporary)
        else:
            run(["tar", "--no-same-owner", "-xf", archive, "-C", temporary])
        next(Path(temporary).iterdir()).replace(folder)


def _cargo(source: Source, folder: Path) -> Path:
    run(["cargo", "info", f"{source.package}@{source.version}"], cwd=folder)
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    return next(home.glob(f"registry/cache/*/{source.package}-{source.version}.crate"))


def _npm(source: Source, folder: Path) -> Path:
    run(["npm", "pack", "--ignore-scripts", f"{source.package}@{source.version}"], cwd=folder)
    return next(folder.glob("*.tgz"))


def _pip(source: Source, folder: Path) -> Path:
    def prepare(venv: Path) -> None:
        # pip runs the release's setup.py. Old ones need distutils, which setuptools supplies.
        run([sys.executable, "-m", "venv", venv])
        run([venv / "bin/pip", "install", "setuptools==69.5.1", "wheel==0.42.0"])

    pip = once(CACHE / "venv", prepare) / "bin/pip"
    options = ["--no-binary", ":all:", "--no-deps", "--no-build-isolation"]
    run([pip, "download", *options, f"{source.package}=={source.version}"], cwd=folder)
    return next(folder.iterdir())


def _apt(source: Source, _: Path) -> Path:
    return debian.tarball(source.package)


_CLIENTS = {"crates": _cargo, "npm": _npm, "pypi": _pip, "debian": _apt}
