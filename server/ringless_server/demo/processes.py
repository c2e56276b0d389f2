"""Running Ringless's own commands as real processes on this machine."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ringless_shared.errors import RinglessError


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def running(package: str, *arguments: object, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """The process is stopped when the block ends."""
    with log.open("ab") as file:
        process = subprocess.Popen([sys.executable, "-m", package, *map(str, arguments)], stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def finish(process: subprocess.Popen[bytes], log: Path) -> None:
    if process.wait():
        raise RinglessError(f"a part of the demo failed: {log.read_text().strip().splitlines()[-1:]}")
