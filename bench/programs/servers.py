"""Fuzzes real servers as they are, against a client with a fresh plain server for each input."""

import contextlib
import socket
import time
from dataclasses import dataclass
from pathlib import Path

from bench import asiago, debian
from bench.cache import files_in, scratch
from bench.machine import cores
from bench.process import BenchError, Outcome, Process, note, run
from bench.programs.catalog import Package, build_package
from bench.programs.projects import shows
from bench.settings import Checks
from bench.table import Table
from bench.toolchain import ASIAGO, reaper, stock

_NEXT = b"<<next>>"
#: libmodbus's test server takes no other.
_PORT = 1502
_REPLAYED = 40
_START_S, _REPLY_S, _REPORT_S = 10, 0.03, 1
#: The states in /proc/net of a socket that waits for clients.
_WAITING = {"tcp": "0A", "udp": "07"}


@dataclass(frozen=True)
class Server:
    package: Package
    executable: str
    arguments: str
    protocol: str
    seed: bytes


SERVERS = {
    "dnsmasq": Server(
        Package("dnsmasq", ('make CC="$CC"',)),
        "src/dnsmasq",
        f"--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --port={_PORT}"
        " --listen-address=127.0.0.1 --bind-interfaces --address=/a.test/192.0.2.1",
        "udp",
        bytes.fromhex("0001 0100 0001 0000 0000 0000") + b"\1a\4test\0\0\1\0\1",
    ),
    "libmodbus": Server(
        Package("libmodbus", ("./autogen.sh", "./configure --disable-shared", "make")),
        "tests/unit-test-server",
        "tcp",
        "tcp",
        bytes.fromhex("0001 0000 0006 ff 03 0160 0003"),
    ),
    "mini-httpd": Server(
        Package("mini-httpd", ('make CC="$CC -Dlinux" mini_httpd',)),
        "mini_httpd",
        f"-D -h 127.0.0.1 -p {_PORT}",
        "tcp",
        b"GET /index.html HTTP/1.0\r\nHost: a\r\n\r\n",
    ),
}


def table(names: list[str], seconds: int) -> Table:
    if unknown := [name for name in names if name not in SERVERS]:
        raise BenchError(f"there is no server {unknown[0]}: choose from {', '.join(SERVERS)}")
    header = ["Server", "Edges from the seed", f"After {seconds} s", "Findings", "False"]
    result = Table("Servers", [*header, "Inputs per CPU second", "With a client", "Ratio"])
    for name in names:
        try:
            with scratch() as temporary:
                _add_row(result, SERVERS[name], seconds, Path(temporary))
        except BenchError as error:
            result.fail(name, error)
    return result


def _add_row(result: Table, server: Server, seconds: int, folder: Path) -> None:
    own = build_package(server.package, ASIAGO) / server.executable
    plain = build_package(server.package, stock("address")) / server.executable
    seeds, out, root = folder / "seeds", folder / "out", folder / "root"
    seeds.mkdir()
    (seeds / "seed").write_bytes(server.seed)
    # A server that starts as root serves its files as nobody.
    folder.chmod(0o755)
    root.mkdir()
    (root / "index.html").write_text("hello\n")

    def fuzz(out: Path, *limit: str) -> Outcome:
        command = asiago.fuzz_command(own, Checks(), seeds, out, "--seed", "1", *limit)
        command = [reaper(), *command, "--", *server.arguments.split()]
        return run(command, cwd=root, env=Checks().env(), core=cores()[0], accept=(0, 1))

    note(f"fuzzing {server.package.name}")
    fuzz(folder / "derived", "--runs", "500")
    asiago.replay(own, seeds, Checks(), "--metadata", "stock", arguments=server.arguments.split())
    fuzz(folder / "seeded", "--runs", "2")
    cpu_s = fuzz(out, "--time", f"{seconds}s").cpu_s
    status, findings = asiago.status(out), asiago.findings(out)
    false = [
        finding
        for finding in findings
        if not shows(_serve(server, plain, root, Path(finding["input"]), _REPORT_S).stderr, finding)
    ]
    inputs = files_in(out / "corpus")[:_REPLAYED]
    theirs = len(inputs) / sum(_serve(server, plain, root, each, _REPLY_S).cpu_s for each in inputs)
    ours = status["execs"] / cpu_s
    counts = [asiago.status(folder / "seeded")["edges_covered"], status["edges_covered"]]
    cells = [f"{each:,.0f}" for each in [*counts, len(findings), len(false), ours, theirs]]
    release = debian.version(debian.tarball(server.package.name))
    result.add(f"{server.package.name} {release}", *cells, f"{ours / theirs:.0f}x")
    result.notes += [f"plain ASan does not show {each['kind']} {each['id']}" for each in false]
    result.failed |= bool(false)


def _serve(server: Server, plain: Path, root: Path, file: Path, linger_s: float) -> Outcome:
    """Sends one input to a fresh server on loopback. Only the server's CPU time counts."""
    if _is_waiting(server):
        raise BenchError(f"port {_PORT} is in use")
    command: list[str | Path] = [reaper(), plain, *server.arguments.split()]
    with Process(command, cwd=root, env=Checks().env()) as process:
        deadline = time.monotonic() + _START_S
        while not _is_waiting(server):
            if not process.running() or time.monotonic() > deadline:
                raise BenchError(f"{plain} does not listen:\n{process.abandon().stderr}")
            time.sleep(0.002)
        kind = socket.SOCK_DGRAM if server.protocol == "udp" else socket.SOCK_STREAM
        with socket.socket(type=kind) as client, contextlib.suppress(ConnectionError):
            client.connect(("127.0.0.1", _PORT))
            client.settimeout(_REPLY_S)
            for message in file.read_bytes().split(_NEXT):
                with contextlib.suppress(TimeoutError):
                    client.sendall(message)
                    client.recv(1 << 16)
        time.sleep(linger_s)
        return process.abandon()


def _is_waiting(server: Server) -> bool:
    rows = map(str.split, Path("/proc/net", server.protocol).read_text().splitlines())
    return any(
        row[1].endswith(f":{_PORT:04X}") and row[3] == _WAITING[server.protocol] for row in rows
    )
