"""Running the system's own tools."""

import os
import shutil
import subprocess

from ringless_shared.errors import RinglessError

_PATH = os.environ.get("PATH", "") + ":/usr/sbin:/sbin"


def require(**packages: str) -> None:
    """Programs, each with the Debian package that has it."""
    if missing := [package for program, package in packages.items() if not shutil.which(program, path=_PATH)]:
        raise RinglessError(f"this needs more programs. On Debian or Ubuntu: sudo apt install {' '.join(missing)}")


def run(*command: object, show: bool = False, fine: tuple[int, ...] = (0,)) -> str:
    """Returns what it printed, unless that is to be shown as progress. `fine` are the exit codes of success."""
    result = subprocess.run(
        [str(part) for part in command],
        stdin=subprocess.DEVNULL,
        stdout=2 if show else subprocess.PIPE,
        stderr=2 if show else subprocess.PIPE,
        env=os.environ | {"PATH": _PATH, "LC_ALL": "C.UTF-8", "MTOOLS_SKIP_CHECK": "1"},
        encoding="utf-8",
    )
    if result.returncode not in fine:
        reason = (result.stderr or "").strip().splitlines()[-1:] or ["see the lines above"]
        raise RinglessError(f"{command[0]} failed: {reason[0]}")
    return result.stdout or ""
