"""Fetches upstream tarballs from the source packages of this machine's distribution."""

import platform
from pathlib import Path

from bench.cache import CACHE, once, scratch
from bench.process import BenchError, note, run

#: The upstream versions in Debian 12, which the published figures use.
PINNED = {
    "binutils": "2.40",
    "binutils-h8300-hms": "2.16.1",
    "dnsmasq": "2.90",
    "file": "5.44",
    "fribidi": "1.0.8",
    "libmodbus": "3.1.6",
    "libpcap": "1.10.3",
    "libpng1.6": "1.6.39",
    "mini-httpd": "1.30",
    "tcpdump": "4.99.3",
    "wabt": "1.0.32",
    "zlib": "1.2.13.dfsg",
}


def tarball(package: str) -> Path:
    """The package's `orig` tarball. A distribution has one version, so that is what we get."""

    def download(folder: Path) -> None:
        note(f"fetching {package}")
        with scratch() as temporary:
            command = ["apt-get", *_options(_index()), "source", "--download-only", "--tar-only"]
            outcome = run([*command, "--only-source", package], cwd=Path(temporary), accept=None)
            # The status is no guide: it also fails over the packaging files, which we do not need.
            found = [f for f in Path(temporary).glob("*.orig.tar.*") if f.suffix != ".asc"]
            if not found:
                raise BenchError(f"apt-get could not fetch {package}:\n{outcome.stderr}")
            found[0].replace(folder / found[0].name)
        if (fetched := version(found[0])) != PINNED[package]:
            note(f"{package} is {fetched} here; the published figures use {PINNED[package]}")

    return next(once(CACHE / "sources" / f"deb-{package}", download).iterdir())


def version(archive: Path) -> str:
    return archive.name.partition("_")[2].partition(".orig.tar")[0]


def _index() -> Path:
    """A private index of source packages, which leaves the machine's own apt set-up alone."""

    def update(folder: Path) -> None:
        release = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
        fields = ["--format", "$(REPO_URI)", f"Codename: {release}", "Component: main"]
        mirrors = run(["apt-get", "indextargets", *fields, "Created-By: Packages"]).stdout.split()
        if not mirrors:
            raise BenchError(f"apt knows no mirror of {release}: run `apt-get update` first")
        (folder / "sources.list").write_text(f"deb-src {mirrors[0]} {release} main\n")
        (folder / "lists/partial").mkdir(parents=True)
        run(["apt-get", *_options(folder), "update"])

    return once(CACHE / "apt", update)


def _options(folder: Path) -> list[str]:
    return [
        f"-oDir::Etc::sourcelist={folder}/sources.list",
        "-oDir::Etc::sourceparts=-",
        f"-oDir::State::lists={folder}/lists",
        f"-oDir::Cache={folder}",
    ]
