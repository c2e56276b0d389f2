"""The file that marks a folder as a backup."""

from pathlib import Path
from typing import Literal

from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.io import durable

ABOUT = "backup.json"
SAVED_SETTINGS = "settings.toml"
"""Under its own name, the backup could be taken for the study and served."""


class About(Frozen):
    """`utc` is None until the first backup is whole."""

    format: Literal[1] = 1
    public_key: str
    utc: float | None


def read_about(folder: Path) -> About:
    try:
        return About.model_validate_json((folder / ABOUT).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise RinglessError(f"{folder} is not a backup") from None
    except ValueError:
        raise RinglessError(f"{folder / ABOUT} is damaged, or from a later release of Ringless") from None


def write_about(folder: Path, public_key: str, utc: float | None) -> None:
    durable.write(folder / ABOUT, About(public_key=public_key, utc=utc).model_dump_json().encode())
