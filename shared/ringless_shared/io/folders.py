"""Finding media files in the paths that a user gives, and keeping others' paths in their folder."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ringless_shared.errors import RinglessError

PICTURES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
VIDEOS = frozenset({".mp4", ".mov", ".avi", ".mkv", ".m4v", ".mts", ".h264", ".webm"})
SOUNDS = frozenset({".wav", ".flac", ".mp3", ".ogg", ".aif", ".aiff", ".w64"})


def inside(folder: Path, path: Path | str) -> Path:
    """For a path from a backup or a stick, which may go up or be a link."""
    if not (folder / path).resolve().is_relative_to(folder.resolve()):
        raise RinglessError(f"{path} leads out of {folder}")
    return folder / path


def walk(paths: Iterable[Path], suffixes: Collection[str], besides: Path | None = None) -> Iterator[Path]:
    """Files as given, and those with these suffixes under folders, in order. Hidden ones are passed over.

    So is the folder `besides`, unless the walk starts there.
    """
    for path in paths:
        if path.is_file():
            yield path
            continue
        if not path.is_dir():
            raise RinglessError(f"{path} does not exist")
        seen = {os.path.realpath(besides)} if besides else set()
        for folder, children, files in os.walk(path, followlinks=True):
            seen.add(os.path.realpath(folder))
            children[:] = sorted(
                name
                for name in children
                if not name.startswith(".") and os.path.realpath(Path(folder, name)) not in seen
            )
            for name in sorted(files):
                if not name.startswith(".") and Path(name).suffix.lower() in suffixes:
                    yield Path(folder, name)
