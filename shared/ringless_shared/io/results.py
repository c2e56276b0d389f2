"""Writing a result where a user asks for it, and never over something that they could not get back."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ringless_shared.errors import RinglessError
from ringless_shared.io import durable

_OWN_FILES = {
    "ringless.toml": ("a study", "ringless.toml study.sqlite* keys/** stations/** bundles/** media/** mosquitto/**"),
    "backup.json": ("a backup", "**"),
    "journal.sqlite": ("a station's card", "journal.sqlite* bundles/**"),
    "manifest.sig": ("a bundle", "**"),
}
"""The file that marks a folder as one of Ringless's, and the patterns of what must not be written to in it."""

_SETTINGS = {".toml", ".key", ".pem", ".crt"}


def _is_text_or_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4096)
    return start.startswith(b"PAR1") or b"\0" not in start


def check_result(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Only a file that could be an earlier result may be replaced. Call this before long work, with what it reads."""
    target = path.resolve()
    for folder in target.parents:
        for mark, (owner, patterns) in _OWN_FILES.items():
            matches = (target.relative_to(folder).full_match(own, case_sensitive=False) for own in patterns.split())
            if (folder / mark).exists() and any(matches):
                raise RinglessError(f"{path} is among the files of {owner}. Write the result somewhere else.")
    if not target.is_file():
        return
    if any(source and source.exists() and source.samefile(target) for source in inputs):
        raise RinglessError(f"the result would overwrite {path}, which this command reads. Give it another name.")
    if target.suffix.lower() in _SETTINGS or not _is_text_or_parquet(target):
        raise RinglessError(f"the result would overwrite {path}, which is no earlier result. Give it another name.")


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A pipe is written to as it comes. A file is replaced once the result is whole, and keeps its links and mode."""
    if path.absolute().parent in (Path("/dev"), Path("/dev/fd")) or (path.exists() and not path.is_file()):
        with path.open("ab") as stream:
            if os.path.sameopenfile(stream.fileno(), 1):
                sys.stdout = sys.stderr  # Or the command's closing words would become the table's last rows.
            yield stream
        return
    check_result(path)
    target = path.resolve()
    before = target.stat() if target.exists() else None
    draft = target.with_name(f".{target.name}.new") if before and before.st_nlink > 1 else target
    with durable.drafting(draft, before.st_mode & 0o777 if before else None) as file:
        yield file
    if draft != target:
        shutil.copyfile(draft, target)
        draft.unlink()


def write(path: Path, data: bytes) -> None:
    with writing(path) as file:
        file.write(data)
