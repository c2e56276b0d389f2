"""A study's bundles, and which of them the stations should run."""

import re
import secrets
import shutil
from datetime import UTC, datetime
from pathlib import Path

from ringless_server.study import Study
from ringless_shared import bundle, durable
from ringless_shared.bundle import Models
from ringless_shared.errors import RinglessError

_NAME = re.compile(r"[0-9]{4,}-[0-9a-f]{6}")


def all_bundles(study: Study) -> list[Path]:
    """Oldest first."""
    folders = [folder for folder in study.bundles.glob("*") if _NAME.fullmatch(folder.name)]
    return sorted(folders, key=_number)


def _number(folder: Path) -> int:
    return int(folder.name.split("-")[0])


def choose_bundle(study: Study, name: str | None) -> Path:
    """A bundle by name, number or folder; by default the newest."""
    folders = all_bundles(study)
    if name is None:
        if not folders:
            raise RinglessError("the study has no bundle yet. Run `ringless retrain`.")
        return folders[-1]
    for folder in folders:
        if name in (folder.name, folder.name.split("-")[0], str(_number(folder))):
            return folder
    if Path(name).is_dir():
        return Path(name)
    raise RinglessError(f"there is no bundle {name}. `ringless status` lists them.")


def new_draft(study: Study) -> Path:
    """An empty folder to gather a bundle's files in. Only one retrain or enrolment runs at a time."""
    draft = study.bundles / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    return draft


def next_name(study: Study) -> str:
    # The random part keeps a station from mistaking a restored study's new bundle for one it has.
    return f"{max(map(_number, all_bundles(study)), default=0) + 1:04d}-{secrets.token_hex(3)}"


def publish(study: Study, draft: Path, name: str, models: Models) -> Path:
    files = {
        file: bundle.File(sha256=durable.sha256(draft / file), size=(draft / file).stat().st_size)
        for file in sorted(models.needed_files)
    }
    created = datetime.now(UTC).isoformat(timespec="seconds")
    manifest = bundle.Manifest(format=models.least_format, name=name, created=created, files=files, **dict(models))
    bundle.seal(draft, manifest, study.keys.signing)
    durable.move(draft, study.bundles / name)
    return study.bundles / name
