"""Finding media files in the paths that a user gives, and keeping others' paths in their folder."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from ringless_shared.errors import RinglessError

PICTURES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif"})
VIDEOS = frozenset({".mp4", ".mov", ".avi", ".mkv", ".m4v", ".mts", ".h264", ".webm"})
SOUNDS = frozenset({".wav", ".flac", ".mp3", ".ogg", ".aif", ".aiff", ".w64", ".m4a", ".aac", ".opus"})

_SYSTEM_FOLDERS = frozenset({"lost+found", "System Volume Information", "$RECYCLE.BIN", "__MACOSX"})


def is_the_systems(name: str) -> bool:
    """Whether a file or folder is hidden, or one that an operating system puts on a disk."""
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def inside(folder: Path, path: Path | str) -> Path:
    """For a path from a backup or a stick, which may go up or be a link."""
    if not (folder / path).resolve().is_relative_to(folder.resolve()):
        raise RinglessError(f"{path} leads out of {folder}")
    return folder / path


def walk(
    paths: Iterable[Path],
    suffixes: Collection[str],
    besides: Path | None = None,
    pass_over: Callable[[Path], None] = lambda path: None,
) -> Iterator[Path]:
    """Files as given, and those with these suffixes under folders, in order.

    Other files, hidden files and hidden folders go to `pass_over`. So does the folder `besides`, unless the walk starts
    there.
    """
    avoided = os.path.realpath(besides) if besides else None
    for path in paths:
        if path.is_file():
            yield path
            continue
        if not path.is_dir():
            raise RinglessError(f"{path} does not exist")
        walked = set()
        for folder, children, files in os.walk(path, onerror=_refuse_folder, followlinks=True):
            walked.add(os.path.realpath(folder))
            real_paths, children[:] = {name: os.path.realpath(Path(folder, name)) for name in sorted(children)}, []
            for name, real_path in real_paths.items():
                if is_the_systems(name) or real_path == avoided:
                    pass_over(Path(folder, name))
                elif real_path not in walked:
                    children.append(name)
            for name in sorted(files):
                if not name.startswith(".") and Path(name).suffix.lower() in suffixes:
                    yield Path(folder, name)
                else:
                    pass_over(Path(folder, name))


def _refuse_folder(error: OSError) -> None:
    raise RinglessError(f"the folder {error.filename} cannot be read: {error.strerror}")
