"""File writes that a power cut leaves either undone or whole."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def drafting(path: Path, mode: int | None = 0o644) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` if the block ends without an error.

    With no `mode`, the user's umask decides.
    """
    make_folder(path.parent)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o666 if mode is None else 0o600)) as file:
            yield file
            flush(file)
        if mode is not None:
            draft.chmod(mode)
        move(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, data: bytes, mode: int = 0o644) -> None:
    with drafting(path, mode) as file:
        file.write(data)


def flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def move(source: Path, target: Path) -> None:
    make_folder(target.parent)
    source.replace(target)
    _flush_folder(target.parent)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _flush_folder(folder.parent)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _flush_folder(folder: Path) -> None:
    if os.name != "posix":  # Windows cannot open a folder.
        return
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
