"""A card booted in QEMU: 448 MB, a Cortex-A53, a reader on USB, and a network with only the server on it."""

import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ringless_deploy import partitions
from ringless_deploy.programs import run
from ringless_device.simulated.reader import REPEAT_SECONDS
from ringless_server.demo.processes import free_ports

SERVER = "10.0.2.100"
NO_PASSWORDS = "{sudo} awk -F: '$2 !~ /^[!*]+$/ {{ open = 1 }} END {{ exit open || !NR }}' {shadow}"
"""It fails for a password, for an empty one, and if the file cannot be read."""


def boot_partition(card: Path) -> str:
    return f"{card}@@{partitions.boot_and_root(card)[0].start}"


class Pi:
    def __init__(self, folder: Path, ssh_port: int, reader_port: int) -> None:
        self._folder, self._ssh_port, self._reader_port = folder, ssh_port, reader_port

    def shell(self, command: str) -> str:
        """What it printed; nothing if SSH is not up."""
        options = ["BatchMode=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "ConnectTimeout=60"]
        login = ["-F", "none", "-i", self._folder / "key", "-p", self._ssh_port, "field@127.0.0.1"]
        return run("ssh", *(f"-o{option}" for option in options), *login, command, fine=tuple(range(256))).strip()

    @contextmanager
    def perching(self, tag: str) -> Iterator[None]:
        gone = threading.Event()

        def send() -> None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self._reader_port)) as wire:
                while not gone.wait(REPEAT_SECONDS):
                    wire.sendall(f"{tag}\r".encode())

        threading.Thread(target=send, daemon=True).start()
        try:
            yield
        finally:
            gone.set()


@contextmanager
def powered(card: Path, broker_port: int | None, clock: str, stick: Path | None = None) -> Iterator[Pi]:
    """The block ends with a power cut.

    QEMU's Pi boards reset as soon as their watchdog starts, so this is its generic board, given the card's kernel.
    """
    folder, boot, (ssh_port, reader_port) = card.parent, boot_partition(card), free_ports(2)
    for name in ("vmlinuz", "initrd.img"):
        run("mcopy", "-o", "-i", boot, f"::{name}-*", folder / name)
    forward = f",guestfwd=tcp:{SERVER}:{broker_port}-cmd:nc 127.0.0.1 {broker_port}" if broker_port else ""
    options = [
        ("machine", "virt"),
        ("cpu", "cortex-a53"),
        ("smp", 2),
        ("m", 448),  # What a Zero 2 W has left once the GPU has taken its share.
        ("display", "none"),
        ("rtc", f"base={clock}"),
        ("kernel", folder / "vmlinuz"),
        ("initrd", folder / "initrd.img"),
        ("append", run("mtype", "-i", boot, "::cmdline.txt").strip() + " console=ttyAMA0"),
        ("serial", f"file:{folder / 'console.log'}"),
        ("drive", f"file={card},format=raw,if=virtio"),
        ("netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{ssh_port}-:22{forward}"),
        ("device", "virtio-net-pci,netdev=net,romfile="),
        ("device", "virtio-rng-pci"),
        ("device", "i6300esb"),
        ("device", "qemu-xhci"),
        ("chardev", f"socket,id=reader,host=127.0.0.1,port={reader_port},server=on,wait=off"),
        ("device", "usb-serial,chardev=reader,always-plugged=on"),
    ]
    if stick:
        options += [("drive", f"file={stick},format=raw,if=none,id=stick"), ("device", "usb-storage,drive=stick")]
    command = ["qemu-system-aarch64", *(str(part) for name, value in options for part in (f"-{name}", value))]
    with subprocess.Popen(command) as machine:
        try:
            yield Pi(folder, ssh_port, reader_port)
        finally:
            machine.kill()
