"""Taking a card's image apart, and putting one together."""

import json
import lzma
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ringless_deploy.programs import run
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable

MB = 1 << 20
BOOT, ROOT, DATA = "boot.vfat", "root.ext4", "data.ext4"


@dataclass(frozen=True)
class Extent:
    start: int
    size: int


def copy_out(image: Path, target: Path, part: Extent | None = None) -> None:
    """All or part of an image, which may be compressed. Empty stretches take no space."""
    try:
        with (lzma.open if image.suffix.lower() == ".xz" else open)(image, "rb") as source, target.open("wb") as copy:
            source.seek(part.start if part else 0)
            left = part.size if part else math.inf
            while block := source.read(int(min(MB, left))):
                left -= len(block)
                if block == bytes(len(block)):
                    copy.seek(len(block), os.SEEK_CUR)
                else:
                    copy.write(block)
            copy.truncate()
    except (lzma.LZMAError, EOFError) as error:
        raise RinglessError(f"{image} is damaged or was not downloaded whole ({error})") from None
    if part and left:
        raise RinglessError("the image ends in the middle of a partition. Download it again.")


def boot_and_root(image: Path) -> tuple[Extent, Extent]:
    table = json.loads(run("sfdisk", "--json", "--", image, fine=(0, 1)) or "{}").get("partitiontable", {})
    parts = table.get("partitions", [])[:2]
    if [part["type"] for part in parts] != ["c", "83"]:
        raise RinglessError("that is no Raspberry Pi OS image: it must begin with a FAT and a Linux partition")
    boot, root = (Extent(part["start"] * 512, part["size"] * 512) for part in parts)
    return boot, root


def leave_free(file_system: Path, free_bytes: int) -> None:
    """Grow it until it has that many bytes free."""
    run("e2fsck", "-fy", file_system, fine=(0, 1))
    facts = dict(line.partition(":")[::2] for line in run("dumpe2fs", "-h", file_system).splitlines())
    lacking = max(0, free_bytes - int(facts["Free blocks"]) * int(facts["Block size"]))
    os.truncate(file_system, file_system.stat().st_size + lacking // MB * MB)
    run("resize2fs", file_system)


@contextmanager
def mounted(source: object, place: Path, *options: str) -> Iterator[None]:
    run("mount", *options, source, place)
    try:
        yield
    finally:
        run("umount", place)


def make_boot(work: Path, files: Path) -> None:
    """With mtools, so that the building machine needs no FAT driver."""
    (work / BOOT).unlink(missing_ok=True)
    run("mkfs.vfat", "-C", "-F", "32", "-n", "bootfs", work / BOOT, 512 * 1024)
    run("mcopy", "-s", "-i", work / BOOT, *files.iterdir(), "::")


def assemble(work: Path, signature: int, names: tuple[str, ...]) -> Path:
    """From the file systems in `work`. Linux then knows each partition by the signature and its number."""
    for name in names:  # The image would otherwise end before its last, aligned partition does.
        os.truncate(work / name, math.ceil((work / name).stat().st_size / (4 * MB)) * 4 * MB)
    partitions = (
        f'partition p{number} {{ partition-type = {0x0C if name == BOOT else 0x83}  image = "{name}" }}'
        for number, name in enumerate(names, 1)
    )
    layout = work / "genimage.cfg"
    layout.write_text(
        f"image card.img {{ hdimage {{ align = 4M  disk-signature = {signature} }} {' '.join(partitions)} }}",
        encoding="utf-8",
    )
    (work / "nothing").mkdir(exist_ok=True)
    places = {"rootpath": work / "nothing", "tmppath": work / "genimage", "inputpath": work, "outputpath": work}
    run("genimage", "--config", layout, *(f"--{name}={place}" for name, place in places.items()))
    return work / "card.img"


def publish(image: Path, output: Path) -> None:
    """Compressed if the name ends in .xz, and with a checksum beside it."""
    if output.suffix == ".xz":
        run("xz", "-T0", "-1", image)
        image = image.with_name(f"{image.name}.xz")
    durable.move(image, output)
    durable.write(output.with_name(f"{output.name}.sha256"), f"{durable.sha256(output)}  {output.name}\n".encode())
