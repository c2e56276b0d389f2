"""`ringless image personalise`: what drag and drop does, with the settings checked first."""

import shutil
import tempfile
from pathlib import Path

from ringless_deploy import partitions
from ringless_deploy.adoption import candidates, for_a_card
from ringless_deploy.programs import require, run
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.settings import files as settings


def personalise(target: Path, file: Path, output: Path | None) -> Path:
    """`target` is a mounted boot partition, or an image, which is left as it is. Returns what was written."""
    name = for_a_card(settings.read_toml(file), file).name
    if target.is_dir():
        if not (target / "cmdline.txt").is_file():
            raise RinglessError(f"{target} is not a card's boot partition, which is the drive called bootfs")
        _refuse_others([other.name for other in candidates(target)], name, target)
        durable.write(target / f"{name}.toml", file.read_bytes())
        return target / f"{name}.toml"
    require(mcopy="mtools", sfdisk="fdisk")
    output = output or Path(f"{name}.img")
    if output.exists() or output.suffix != ".img":
        raise RinglessError(f"give --output a new name that ends in .img, not {output}")
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        image = Path(folder, "card.img").resolve()
        partitions.copy_out(target, image)
        boot = f"{image}@@{partitions.boot_and_root(image)[0].start}"
        _refuse_others(
            [Path(line).name for line in run("mdir", "-b", "-i", boot, "::*.toml", fine=(0, 1)).split()], name, target
        )
        run("mcopy", "-o", "-i", boot, shutil.copyfile(file, image.with_name("settings")), f"::{name}.toml")
        image.chmod(0o600)
        durable.move(image, output)
    return output


def _refuse_others(files: list[str], name: str, target: Path) -> None:
    if others := [file for file in files if file != f"{name}.toml"]:
        raise RinglessError(f"{target} already has {others[0]}, and a card takes one station's file")
