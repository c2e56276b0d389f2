"""Where the files for an import from the pages come from: an upload, or a folder that the settings allow."""

import hashlib
import re
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.folders import inside

_KEPT_SECONDS = 86_400
_RESERVE_BYTES = 500_000_000
_MOST_SUGGESTED = 300


def check_space(study: Study, size: int) -> None:
    """An import copies pictures and sound, so they are on the disk twice until it is done."""
    if 2 * size + _RESERVE_BYTES > (free := shutil.disk_usage(study.folder).free):
        raise RinglessError(f"the study's disk has {free / 1e9:.1f} GB free, too little to take in {size / 1e9:.1f} GB")


def new_upload(study: Study) -> str:
    """Uploads that were never imported are deleted after a day."""
    for folder in study.folder.glob("uploads/*"):
        if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
    (study.folder / "uploads" / (name := secrets.token_hex(8))).mkdir(parents=True)
    return name


def upload_folder(study: Study, name: str) -> Path:
    if not re.fullmatch("[0-9a-f]{16}", name) or not (folder := study.folder / "uploads" / name).is_dir():
        raise RinglessError("those files are no longer on the server. Choose them again.")
    return folder.resolve()


def uploaded(study: Study, name: str, within: str | None) -> list[Path]:
    """What was chosen, under its own names, since those may say which station or bird it is."""
    folder = upload_folder(study, name)
    paths = [inside(folder, within)] if within else sorted(folder.iterdir())
    if not paths or not paths[0].exists():
        raise RinglessError(f"the upload has no {within or 'files'}")
    return paths


def allowed_folders(study: Study) -> list[Path]:
    return [(study.folder / Path(folder).expanduser()).resolve() for folder in study.settings.web.import_folders]


def suggested_paths(study: Study) -> list[str]:
    """The allowed folders and their first two levels."""
    folders = allowed_folders(study)
    levels = (folder.glob(pattern) for pattern in ("[!.]*", "[!.]*/[!.]*/") for folder in folders)
    return sorted(map(str, islice(chain(folders, *levels), _MOST_SUGGESTED)))


def on_server(study: Study, text: str) -> Path:
    path = Path(text.strip()).resolve()
    if not any(path.is_relative_to(folder) for folder in allowed_folders(study)):
        raise RinglessError(f"{text} is not in one of the folders that web.import_folders allows")
    if not path.exists():
        raise RinglessError(f"{text} does not exist")
    return path


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, _, names in path.walk():
        yield from (folder / name for name in names if (folder / name).exists())


def fingerprint(paths: Sequence[Path]) -> str:
    """It changes when a file is added, removed or altered."""
    digest = hashlib.sha256()
    for file in sorted(file for path in paths for file in _files(path)):
        digest.update(ascii((file, file.stat().st_size, file.stat().st_mtime_ns)).encode())
    return digest.hexdigest()
