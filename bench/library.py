"""The libraries of the benchmark, as the manifests under libraries/ describe them."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.cache import BENCH, files_in
from bench.fetch import Source
from bench.process import BenchError

LIBRARIES = BENCH / "libraries"


@dataclass(frozen=True)
class Recipe:
    """How the library itself is compiled. Libraries with equal recipes share their objects."""

    source: Source
    subdir: str
    includes: tuple[str, ...]
    defines: tuple[str, ...]
    cflags: tuple[str, ...]
    cxxflags: tuple[str, ...]
    files: tuple[str, ...]
    exclude: tuple[str, ...]
    commands: tuple[str, ...]
    archives: tuple[str, ...]


@dataclass(frozen=True)
class Bug:
    sanitizer: str
    kind: str
    top_frames: tuple[str, ...]


@dataclass(frozen=True)
class Library:
    name: str
    release: str
    recipe: Recipe
    libs: tuple[str, ...]
    asan_options: str
    bug: Bug | None
    #: Holds the harness and the seeds.
    folder: Path
    harness_defines: tuple[str, ...]
    #: Only reported: asiago is never profiled or tuned on it.
    set_aside: bool

    @property
    def harness(self) -> Path:
        return next(self.folder.glob("harness.c*"))

    @property
    def harness_identity(self) -> object:
        headers = sorted(LIBRARIES.glob("*.h"))
        return ([file.read_bytes() for file in [self.harness, *headers]], self.harness_defines)

    @property
    def identity(self) -> object:
        """The same in every checkout."""
        return (self.recipe, self.libs, self.asan_options, self.bug, self.harness_identity)

    @property
    def seed_folder(self) -> Path:
        """Does not exist for a library that is fuzzed from nothing."""
        return self.folder / "seeds"

    @property
    def seeds(self) -> list[Path]:
        return files_in(self.seed_folder)

    @property
    def repros(self) -> list[Path]:
        return list(self.folder.glob("repro"))


def names() -> list[str]:
    return sorted(path.parent.name for path in LIBRARIES.glob("*/target.toml"))


def load(name: str, *, fixed: bool = False) -> Library:
    """With `fixed`, the later release that the manifest names, if it names one."""
    if name not in names():
        raise BenchError(f"there is no library {name}: choose from {', '.join(names())}")
    manifest = _manifest(name)
    folder = LIBRARIES / manifest.get("variant_of", name)
    manifest = _manifest(folder.name) | manifest
    if fixed and "fixed" in manifest:
        manifest |= {"sha256": None, "library": f"after {manifest['library']}"} | manifest["fixed"]

    def words(key: str) -> tuple[str, ...]:
        return tuple(manifest.get(key, ()))

    source = Source(
        manifest["registry"], manifest["package"], manifest["version"], manifest.get("sha256")
    )
    recipe = Recipe(
        source,
        manifest.get("subdir", "."),
        includes=words("includes"),
        defines=words("defines"),
        cflags=words("cflags"),
        cxxflags=words("cxxflags"),
        files=words("files"),
        exclude=words("exclude"),
        commands=words("commands"),
        archives=words("archives"),
    )
    bug = None
    if "bug" in manifest:
        bug = Bug(manifest["sanitizer"], manifest["bug"], words("top_frames"))
    return Library(
        name,
        manifest["library"],
        recipe,
        libs=words("libs") or ("-lm",),
        asan_options=manifest.get("asan_options", ""),
        bug=bug,
        folder=folder,
        harness_defines=words("harness_defines"),
        set_aside=manifest.get("set_aside", False),
    )


def _manifest(name: str) -> dict[str, Any]:
    return tomllib.loads((LIBRARIES / name / "target.toml").read_text())


def distinct(libraries: list[Library]) -> list[Library]:
    """The first of each pair of library and harness, so that none counts twice in a mean."""
    first: dict[tuple[Recipe, bytes], Library] = {}
    for library in libraries:
        first.setdefault((library.recipe, library.harness.read_bytes()), library)
    return list(first.values())
