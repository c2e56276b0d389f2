"""The wheels that go into an image: this very Ringless, and what it needs on arm64."""

import shutil
import sys
from importlib.metadata import distribution, distributions
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement

from ringless_deploy.programs import run

TRIXIE = {"python": "3.13.5", "glibc": "2.41", "numpy": "2.2.4"}
"""The versions in Raspberry Pi OS, for when there is no image to ask."""

_STATION_MARKERS = {
    "sys_platform": "linux",
    "platform_system": "Linux",
    "os_name": "posix",
    "platform_machine": "aarch64",
}
_PACKAGES = ("ringless_shared", "ringless_models", "ringless_device", "ringless_deploy")
_SCRIPTS = "[console_scripts]\nringless-station = ringless_device.cli:main\n"


def pack_ringless(wheels: Path) -> Path:
    """From the installed files, since there may be no checkout, and stations should run what the server does."""
    installed, tree = distribution("ringless"), wheels / "tree"
    for package in _PACKAGES:
        spec = find_spec(package)
        assert spec and spec.origin
        shutil.copytree(Path(spec.origin).parent, tree / package, ignore=shutil.ignore_patterns("__pycache__"))
    about = tree / f"ringless-{installed.version}.dist-info"
    about.mkdir()
    for name in ("METADATA", "WHEEL"):
        (about / name).write_text(installed.read_text(name) or "", encoding="utf-8")
    (about / "entry_points.txt").write_text(_SCRIPTS, encoding="utf-8")
    run(sys.executable, "-m", "wheel", "pack", "--dest-dir", wheels, tree)
    shutil.rmtree(tree)
    return next(wheels.glob("ringless-*.whl"))


def _only_for_the_station(wheels: Path, python: str) -> set[str]:
    """pip judges a requirement's conditions by this machine, even when it downloads for another."""
    station = {"python_full_version": python, "python_version": python.rpartition(".")[0], **_STATION_MARKERS}
    found = set()
    for wheel in wheels.glob("*.whl"):
        for package in distributions(path=[str(wheel)]):
            for requirement in map(Requirement, package.requires or []):
                if (marker := requirement.marker) and marker.evaluate(station) and not marker.evaluate():
                    requirement.marker = None
                    found.add(str(requirement))
    return found


def download(wheels: Path, python: str, glibc: str, numpy: str) -> None:
    """On this machine, which is far quicker than in emulation. picamera2 is built against the system's numpy."""
    minors = range(int(glibc.split(".")[1]), 16, -1)
    platforms = [*(f"manylinux_2_{minor}_aarch64" for minor in minors), "manylinux2014_aarch64"]
    options = [f"--python-version={python}", "--only-binary=:all:", *(f"--platform={name}" for name in platforms)]
    wanted = {f"{pack_ringless(wheels)}[device]", f"numpy=={numpy}"}
    while True:
        run(sys.executable, "-m", "pip", "download", "--quiet", "--dest", wheels, *options, *sorted(wanted), show=True)
        if not (missing := _only_for_the_station(wheels, python) - wanted):
            return
        wanted |= missing
