"""Small, valid inputs to start each program from."""

import struct
import zlib
from pathlib import Path

from bench.cache import BENCH, CACHE, digest, once
from bench.process import run
from bench.programs.catalog import Program
from bench.toolchain import CLANG, clang_version

_SOURCE = BENCH / "programs/seed_object.cc"


def folder(program: Program) -> Path:
    def make(out: Path) -> None:
        for name, content in _seeds(program.name).items():
            (out / name).write_bytes(content)

    key = digest(_seeds(program.name))
    return once(CACHE / "seeds" / f"{program.name}-{key}", make)


def _seeds(program: str) -> dict[str, bytes]:
    if program == "cxxfilt":
        return {
            "function": b"_ZN5shape4areaERKNS_3boxEd\n",
            "template": b"_ZNSt6vectorIiSaIiEE9push_backERKi\n",
        }
    if program == "file":
        return {"object.o": _object(), "image.png": _png(), "script": b"#!/bin/sh\necho hello\n"}
    if program == "pngfix":
        return {"image.png": _png()}
    if program == "fribidi":
        return {"text": "abc \u05d0\u05d1 (12) \u0644\u0627\n".encode()}
    if program == "wasm2wat":
        # A module that exports one function, which adds its two arguments.
        sections = "01070160027f7f017f 03020100 07050101660000 0a09010700200020016a0b"
        return {"add.wasm": b"\0asm\1\0\0\0" + bytes.fromhex(sections)}
    if program == "tcpdump":
        return {"packets.pcap": _pcap()}
    return {"object.o": _object()}


def _object() -> bytes:
    def make(out: Path) -> None:
        flags = ["-Os", "-fno-ident", "-fno-asynchronous-unwind-tables", "-fno-exceptions"]
        run([CLANG, *flags, "-c", _SOURCE.name, "-o", out / "object.o"], cwd=_SOURCE.parent)

    key = digest(_SOURCE.read_bytes(), clang_version())
    return (once(CACHE / "seeds" / f"object-{key}", make) / "object.o").read_bytes()


def _png() -> bytes:
    """Four by four pixels of RGB."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    rows = b"".join(bytes([row, *range(16 * row, 16 * row + 12)]) for row in range(4))
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 4, 4, 8, 2, 0, 0, 0))
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )


def _pcap() -> bytes:
    """A DNS query and a TCP SYN on Ethernet, between addresses reserved for documentation."""

    def packet(protocol: int, payload: bytes) -> bytes:
        ip = struct.pack(">BBHHHBBH", 0x45, 0, 20 + len(payload), 1, 0, 64, protocol, 0)
        ethernet = bytes.fromhex("020000000001 020000000002 0800")
        frame = ethernet + ip + bytes([192, 0, 2, 1, 192, 0, 2, 2]) + payload
        return struct.pack("<IIII", 0, 0, len(frame), len(frame)) + frame

    query = struct.pack(">6H", 1, 0x100, 1, 0, 0, 0) + b"\x07example\x00\x00\x01\x00\x01"
    udp = struct.pack(">4H", 40000, 53, 8 + len(query), 0) + query
    tcp = struct.pack(">HHIIBBHHH", 40000, 80, 1, 0, 0x50, 0x02, 1024, 0, 0)
    header = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
    return header + packet(17, udp) + packet(6, tcp)
