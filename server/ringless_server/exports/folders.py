"""Folders and file names for exports of many files."""

from pathlib import Path

from ringless_server.imports.media import safe_name
from ringless_shared.errors import RinglessError


def require_empty(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise RinglessError(f"{folder} is not empty, and old files would be taken for part of this export")


class FileNames(dict[str, str]):
    """Safe ones, that differ for different names even on a disk that ignores letter case."""

    def __missing__(self, name: str) -> str:
        plain = safe_name(name)
        self[name] = plain if plain.casefold() not in map(str.casefold, self.values()) else f"{plain}-{len(self)}"
        return self[name]
