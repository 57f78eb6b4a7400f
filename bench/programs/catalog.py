"""How each program is built and started."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from bench import debian
from bench.cache import CACHE, digest, once
from bench.fetch import unpack
from bench.process import BenchError, note, run
from bench.toolchain import Toolchain


@dataclass(frozen=True)
class Package:
    name: str
    commands: tuple[str, ...]
    #: A library that is built first with the same compiler. $NEEDED is its folder.
    needs: "Package | None" = None


_CONFIGURE = "./configure --disable-shared --disable-dependency-tracking"

_BINUTILS = Package(
    "binutils",
    (
        f"{_CONFIGURE} --disable-nls --disable-werror --disable-plugins --disable-libctf"
        " --disable-gas --disable-ld --disable-gold --disable-gprof --disable-gprofng"
        " --without-zstd --without-debuginfod --without-msgpack",
        "make MAKEINFO=true all-bfd all-opcodes all-libiberty all-libsframe configure-binutils",
        "make -C binutils cxxfilt nm-new objdump size",
    ),
)
_FILE = Package(
    "file",
    (
        f"{_CONFIGURE} --disable-libseccomp --disable-zlib --disable-bzlib --disable-xzlib"
        " --disable-zstdlib --disable-lzlib",
        "make -C src && make -C magic",
    ),
)
_ZLIB = Package("zlib", ("./configure --static", "make libz.a"))
_LIBPNG = Package(
    "libpng1.6",
    (f'{_CONFIGURE} CPPFLAGS="-I$NEEDED" LDFLAGS="-L$NEEDED"', "make pnglibconf.h pngfix"),
    _ZLIB,
)
# Built to read capture files only: it cannot open a network interface.
_LIBPCAP = Package(
    "libpcap",
    (
        "./configure --disable-shared --with-pcap=null --without-libnl --disable-dbus"
        " --disable-rdma --disable-bluetooth --disable-usb --disable-netmap",
        "make libpcap.a pcap-config",
    ),
)
_TCPDUMP = Package(
    "tcpdump",
    (
        # tcpdump's configure looks for a libpcap beside its own folder.
        'ln -s "$NEEDED" ../libpcap',
        "./configure --without-crypto --without-smi --without-cap-ng",
        "make tcpdump",
    ),
    _LIBPCAP,
)


@dataclass(frozen=True)
class Program:
    name: str
    package: Package
    executable: str
    #: @@ is the input file; without it the input is stdin. {root} is the build's folder.
    arguments: tuple[str, ...]

    @property
    def release(self) -> str:
        return f"{self.package.name} {debian.version(debian.tarball(self.package.name))}"


PROGRAMS = (
    Program("cxxfilt", _BINUTILS, "binutils/cxxfilt", ("-n",)),
    Program("nm", _BINUTILS, "binutils/nm-new", ("-C", "@@")),
    Program("objdump", _BINUTILS, "binutils/objdump", ("-d", "@@")),
    Program("size", _BINUTILS, "binutils/size", ("@@",)),
    Program("file", _FILE, "src/file", ("-m", "{root}/magic/magic.mgc", "@@")),
    Program("pngfix", _LIBPNG, "pngfix", ("@@",)),
    # Without -n it would look up the addresses in mutated packets.
    Program("tcpdump", _TCPDUMP, "tcpdump", ("-n", "-e", "-r", "@@")),
)


@dataclass(frozen=True)
class Built:
    executable: Path
    arguments: tuple[str, ...] = ()


def names() -> list[str]:
    return [program.name for program in PROGRAMS]


def load(name: str) -> Program:
    if name not in names():
        raise BenchError(f"there is no program {name}: choose from {', '.join(names())}")
    return PROGRAMS[names().index(name)]


def build(program: Program, toolchain: Toolchain) -> Built:
    root = build_package(program.package, toolchain)
    arguments = tuple(argument.format(root=root) for argument in program.arguments)
    return Built(root / program.executable, arguments)


def build_package(package: Package, toolchain: Toolchain, *, again: bool = False) -> Path:
    archive = debian.tarball(package.name)
    needed = build_package(package.needs, toolchain, again=again) if package.needs else ""

    def make(folder: Path) -> None:
        note(f"building {package.name} ({toolchain.name})")
        unpack(archive, folder / "src")
        env = {
            # In CC, so that no step of a build can leave the flags out.
            "CC": shlex.join([toolchain.cc, *toolchain.flags]),
            "CFLAGS": "-O2",
            "NEEDED": str(needed),
            # The builds run their own probes and tools, whose leaks are not our subject.
            "ASAN_OPTIONS": "detect_leaks=0",
        }
        for command in package.commands:
            run(["sh", "-c", command], cwd=folder / "src", env=env)

    name = f"{package.name}-{toolchain.name}-{digest(package, archive.name, toolchain.key)}"
    return once(CACHE / "programs" / name, make, again=again) / "src"
