"""Exporting, and making a backup."""

import shutil
import tempfile
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel

from ringless_server.curation.changes import note
from ringless_server.exports.tables import TABLES
from ringless_server.registry.bundles import all_bundles
from ringless_server.study.folder import Study
from ringless_server.web.command_forms import Chosen, CommandForm
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.guard import NEVER_KEEP
from ringless_server.web.jobs import Job
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_server.web.stale import Body
from ringless_shared.errors import RinglessError

router = APIRouter(tags=["exports"])

_FILES, _KEPT = "files", 5
_SUFFIXES = {
    **dict.fromkeys(TABLES, (".csv", ".parquet")),
    "gbi": (".csv",),
    "network": (".graphml",),
    "mark": (".inp", ".txt"),
    "coco": (".json",),
    "methods": (".txt",),
}
"""The others are folders."""


class Exports(BaseModel):
    """`files` are the names that each export can be written under, which decide its format."""

    files: dict[str, list[str]]
    form: CommandForm
    bundles: list[str]
    jobs: list[Job]
    reidentify: Job | None
    backup: Job | None
    backup_folder: Path
    backup_on_same_disk: bool


class NewExport(Body):
    """`file` is one of the page's `files`, and `options` are the command's, without their dashes."""

    file: str
    options: Chosen = {}


class Reidentify(Body):
    bundle: str


def _files(dashboard: Dashboard) -> dict[str, list[str]]:
    choices = dashboard.commands["export"].choices
    return {what: [what + suffix for suffix in _SUFFIXES.get(what, ("",))] for what in choices}


def _backup_folder(study: Study) -> Path:
    own, chosen = study.folder.resolve(), study.settings.web.backup_folder
    return (own / Path(chosen).expanduser()).resolve() if chosen else own.with_name(f"{own.name}-backup")


def _check_bundle(study: Study, name: object) -> None:
    if name not in [folder.name for folder in all_bundles(study)]:
        raise RinglessError(f"there is no bundle {name}")


@page(router, "export")
def exports(dashboard: TheDashboard, _: Author) -> Exports:
    """What can be exported, the latest exports, and the latest backup."""
    study, folder = dashboard.study, _backup_folder(dashboard.study)
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    jobs = dashboard.jobs.latest("export", _KEPT)
    for job in jobs:  # So that its line of R names the file as it is downloaded.
        job.output = job.output.replace(str(Path(_FILES, "_"))[:-1], "")
    return Exports(
        files=_files(dashboard),
        form=dashboard.commands["export"],
        bundles=[bundle.name for bundle in reversed(all_bundles(study))],
        jobs=jobs,
        reidentify=dashboard.jobs.newest("reidentify"),
        backup=dashboard.jobs.newest("backup"),
        backup_folder=folder,
        backup_on_same_disk=nearest.stat().st_dev == study.folder.stat().st_dev,
    )


@router.post("/api/exports")
def export(given: NewExport, dashboard: TheDashboard, author: Author) -> Done:
    """Start an export. The latest five are kept for downloading."""
    if (what := next((what for what, files in _files(dashboard).items() if given.file in files), None)) is None:
        raise RinglessError(f"there is no export {given.file}")
    if "bundle" in given.options:  # The command would also take any folder on the server.
        _check_bundle(dashboard.study, given.options["bundle"])
    options = dashboard.commands["export"].arguments(given.options)
    text = " ".join([given.file, *(option.removeprefix("--") for option in options)])
    job = dashboard.jobs.start("export", [what, f"--out={_FILES}/{given.file}", *options], author, text)
    dashboard.jobs.delete_older("export", _KEPT)
    return Done(text="Started the export", job=job.name)


@router.get("/api/exports/{job}/download", response_class=FileResponse)
def download(job: str, dashboard: TheDashboard, _: Author) -> FileResponse:
    """An export's file or, if it wrote several, a zip file of them."""
    finished, folder = dashboard.jobs.get(job, with_output=False), dashboard.jobs.folder(job)
    written = list(folder.glob(f"{_FILES}/*"))
    if (finished.kind, finished.state) != ("export", "done") or not written:
        raise RinglessError("that job has nothing to download")
    file = written[0]
    if len(written) > 1 or file.is_dir():
        file = folder / f"{finished.arguments[0]}.zip"
        if not file.exists():
            with tempfile.TemporaryDirectory(dir=folder) as draft:
                Path(shutil.make_archive(f"{draft}/all", "zip", folder / _FILES)).replace(file)
    return FileResponse(file, filename=file.name, headers=NEVER_KEEP)


@router.post("/api/reidentify")
def reidentify(given: Reidentify, dashboard: TheDashboard, author: Author) -> Done:
    """Go over the stored pictures and calls with one bundle, so that its answers can be exported."""
    _check_bundle(dashboard.study, given.bundle)
    text = f"Identifying everything again with {given.bundle}"
    return Done(text=text, job=dashboard.jobs.start("reidentify", [f"--bundle={given.bundle}"], author, text).name)


@router.post("/api/backup")
def backup(dashboard: TheDashboard, author: Author) -> Done:
    """Start a backup to `web.backup_folder`, or bring the one that is there up to date."""
    folder = _backup_folder(dashboard.study)
    job = dashboard.jobs.start("backup", [str(folder)], author, f"Backing up to {folder}")
    note(dashboard.study, author, text := "Started a backup")
    return Done(text=text, job=job.name)
