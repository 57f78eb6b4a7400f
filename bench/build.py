"""Builds a library and its harness. Each step is kept until its inputs change."""

import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from bench.cache import CACHE, digest, files_in, once
from bench.fetch import fetch
from bench.library import Library, Recipe
from bench.process import note, run
from bench.toolchain import Toolchain


def build(
    library: Library, toolchain: Toolchain, extra: Sequence[str | Path] = (), *, again: bool = False
) -> Path:
    """The harness's executable, linked with the objects and flags in `extra`."""
    recipe = library.recipe
    objects = build_objects(library, toolchain, again=again)
    root = _root(recipe, objects)
    defines = [f"-D{define}" for define in library.harness_defines]

    def compile_harness(folder: Path) -> None:
        _compile(recipe, toolchain, root, library.harness, folder / "harness.o", *defines)

    # The time tells a rebuilt library from the one that an executable was linked with.
    key = digest(objects, objects.stat().st_mtime_ns, library.harness_identity)
    stem = f"{library.name}-{toolchain.name}"
    harness = once(CACHE / "harnesses" / f"{stem}-{key}", compile_harness) / "harness.o"

    def link(folder: Path) -> None:
        plain_c = all(path.suffix == ".c" for path in [library.harness, *_units(recipe, root)])
        linker = toolchain.cc if plain_c else toolchain.cxx
        flags = [*toolchain.flags, *toolchain.harness_link_flags]
        inputs = [harness, *files_in(objects), *(root / path for path in recipe.archives)]
        command = [linker, *flags, *inputs, *extra, *library.libs, "-o", folder / library.name]
        run(command, env=dict(toolchain.env))

    folder = CACHE / "executables" / f"{stem}-{digest(key, extra, library.libs)}"
    return once(folder, link) / library.name


def build_objects(library: Library, toolchain: Toolchain, *, again: bool = False) -> Path:
    """A folder with the library's objects, and under src/ what its own build system made."""
    recipe = library.recipe
    source = fetch(recipe.source) / recipe.subdir

    def make(folder: Path) -> None:
        note(f"building {library.name} ({toolchain.name})")
        root = _root(recipe, folder)
        if recipe.commands:
            shutil.copytree(source, root)
            env = dict(toolchain.env) | {
                "CC": toolchain.cc,
                "CXX": toolchain.cxx,
                "CFLAGS": shlex.join([*_flags(recipe, toolchain), *recipe.cflags]),
                "CXXFLAGS": shlex.join([*_flags(recipe, toolchain), *recipe.cxxflags]),
            }
            for command in recipe.commands:
                run(["sh", "-c", command], cwd=root, env=env)
        for index, unit in enumerate(_units(recipe, root)):
            _compile(recipe, toolchain, root, unit, folder / f"{index:03}-{unit.stem}.o")

    name = f"{recipe.source.package}-{toolchain.name}-{digest(recipe, toolchain.key)}"
    return once(CACHE / "objects" / name, make, again=again)


def _root(recipe: Recipe, objects: Path) -> Path:
    return objects / "src" if recipe.commands else fetch(recipe.source) / recipe.subdir


def _units(recipe: Recipe, root: Path) -> list[Path]:
    excluded = {path for pattern in recipe.exclude for path in root.glob(pattern)}
    matches = [path for pattern in recipe.files for path in sorted(root.glob(pattern))]
    return [path for path in matches if path not in excluded]


def _flags(recipe: Recipe, toolchain: Toolchain) -> list[str]:
    defines = [f"-D{define}" for define in recipe.defines]
    return [*toolchain.flags, *toolchain.harness_flags, "-w", *defines]


def _compile(
    recipe: Recipe, toolchain: Toolchain, root: Path, unit: Path, out: Path, *more: str
) -> None:
    is_c = unit.suffix == ".c"
    compiler = [toolchain.cc, *recipe.cflags] if is_c else [toolchain.cxx, *recipe.cxxflags]
    includes = [f"-I{root / path}" for path in recipe.includes]
    flags = [*_flags(recipe, toolchain), *includes, *more]
    run([*compiler, *flags, "-c", unit, "-o", out], env=dict(toolchain.env))
