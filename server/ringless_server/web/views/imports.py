"""Importing: first as a dry run, whose account a person reads, and then for real with the same files and options."""

import shutil
from pathlib import Path
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from ringless_server.web import uploads
from ringless_server.web.command_forms import Chosen, CommandForm
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.guard import UPLOADS
from ringless_server.web.jobs import Job
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_server.web.stale import Body, Stale
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.folders import inside

router = APIRouter(tags=["imports"])

_DRY_RUN, _PLAN = "dry-run", "plan.json"
_MOST_PATHS, _JOBS_SHOWN, _JOBS_KEPT = 500, 10, 100

PathText = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")]


class NewImport(Body):
    """Its files are an `upload`, or only what is `within` that; or else a `path` on the server."""

    kind: str
    upload: str | None = None
    within: PathText | None = None
    path: PathText | None = None
    options: Chosen = {}


class Plan(BaseModel):
    """What a dry run was given."""

    request: NewImport
    paths: list[Path]
    fingerprint: str


class Imports(BaseModel):
    """With a `job`, `request` is what that was given. `paths` are some that an import may read on the server."""

    kinds: list[str]
    kind: str
    form: CommandForm
    paths: list[str]
    job: Job | None
    is_dry_run: bool
    request: NewImport | None
    earlier: list[Job]


class Announcement(Body):
    bytes: int = Field(0, ge=0)


class Upload(BaseModel):
    upload: str


def _forms(dashboard: Dashboard) -> dict[str, CommandForm]:
    return {
        words.removeprefix("import "): form
        for words, form in dashboard.commands.items()
        if words.startswith("import ") and any(option.name == _DRY_RUN for option in form.options)
    }


def _form(dashboard: Dashboard, kind: str) -> CommandForm:
    if (form := _forms(dashboard).get(kind)) is None:
        raise RinglessError(f"there is no import of {kind}. There are {', '.join(_forms(dashboard))}.")
    return form.model_copy(update={"options": [option for option in form.options if option.name != _DRY_RUN]})


def _plan(dashboard: Dashboard, job: str) -> Plan:
    if not (file := dashboard.jobs.folder(job) / _PLAN).exists():
        raise RinglessError("that job is no import")
    return Plan.model_validate_json(file.read_bytes())


def _is_dry_run(job: Job) -> bool:
    return job.arguments[1:2] == [f"--{_DRY_RUN}"]


@page(router, "import")
def imports(dashboard: TheDashboard, _: Author, kind: str = "reads", job: str | None = None) -> Imports:
    """The options of one kind of import, or the account of one that was started."""
    shown, request = (dashboard.jobs.get(job), _plan(dashboard, job).request) if job else (None, None)
    if shown and request and request.upload:
        folder = dashboard.study.folder.resolve() / "uploads" / request.upload
        shown.output = shown.output.replace(str(folder / "_")[:-1], "")
    return Imports(
        kinds=list(_forms(dashboard)),
        kind=request.kind if request else kind,
        form=_form(dashboard, request.kind if request else kind),
        paths=uploads.suggested_paths(dashboard.study),
        job=shown,
        is_dry_run=bool(shown and _is_dry_run(shown)),
        request=request,
        earlier=[other for other in dashboard.jobs.latest("import", _JOBS_SHOWN) if other.name != job],
    )


@router.post(UPLOADS.rstrip("/"))
def begin_upload(given: Announcement, dashboard: TheDashboard, _: Author) -> Upload:
    """Make a place for files, of so many `bytes` in all."""
    uploads.check_space(dashboard.study, given.bytes)
    return Upload(upload=uploads.new_upload(dashboard.study))


@router.post(UPLOADS + "{upload}")
async def upload_file(
    upload: str, path: Annotated[PathText, Query()], request: Request, dashboard: TheDashboard, _: Author
) -> Upload:
    """The body is one file, which gets that `path` within the upload."""
    file = anyio.Path(inside(uploads.upload_folder(dashboard.study, upload), path))
    uploads.check_space(dashboard.study, int(request.headers.get("content-length", 0)))
    try:
        await file.parent.mkdir(parents=True, exist_ok=True)
        opened = await file.open("xb")
    except OSError as error:
        raise RinglessError(f"{path} cannot be uploaded: {error.strerror}") from None
    try:
        async with opened:
            async for chunk in request.stream():
                await opened.write(chunk)
    except (ClientDisconnect, OSError):  # Half a log would import as a whole one.
        await file.unlink()
        raise RinglessError(f"{path} did not arrive whole") from None
    return Upload(upload=upload)


def _paths(dashboard: Dashboard, given: NewImport, form: CommandForm) -> list[Path]:
    if bool(given.upload) == bool(given.path):
        raise RinglessError("choose either files to upload or a path on the server")
    if given.upload:
        paths = uploads.uploaded(dashboard.study, given.upload, given.within)
    else:
        paths = [uploads.on_server(dashboard.study, str(given.path))]
    if len(paths) > 1 and not form.several:
        raise RinglessError("this import takes one file or folder at a time")
    if len(paths) > _MOST_PATHS:
        raise RinglessError(f"that is more than {_MOST_PATHS} loose files. Upload the folder that they are in.")
    return paths


def _start(dashboard: Dashboard, plan: Plan, author: str, dry_run: bool) -> Job:
    request, more = plan.request, f" and {len(plan.paths) - 1} more" if plan.paths[1:] else ""
    options = [f"--{_DRY_RUN}"] if dry_run else []
    arguments = [request.kind, *options, *_form(dashboard, request.kind).arguments(request.options)]
    text = f"{'Checking' if dry_run else 'Importing'} {request.kind} from {plan.paths[0].name}{more}"

    def afterwards(ended: Job) -> None:
        if request.upload and not dry_run and ended.state == "done":
            shutil.rmtree(uploads.upload_folder(dashboard.study, request.upload), ignore_errors=True)

    job = dashboard.jobs.start("import", [*arguments, *map(str, plan.paths)], author, text, afterwards)
    durable.write(dashboard.jobs.folder(job.name) / _PLAN, plan.model_dump_json().encode())
    dashboard.jobs.delete_older("import", _JOBS_KEPT)
    return job


@router.post("/api/imports")
def dry_run(given: NewImport, dashboard: TheDashboard, author: Author) -> Done:
    """Start a dry run, which stores nothing. `options` are the command's, without their dashes."""
    paths = _paths(dashboard, given, _form(dashboard, given.kind))
    job = _start(dashboard, Plan(request=given, paths=paths, fingerprint=uploads.fingerprint(paths)), author, True)
    return Done(text="Nothing is stored until you have read the account", page=f"/import?job={job.name}", job=job.name)


@router.post("/api/imports/{job}/store")
def store(job: str, dashboard: TheDashboard, author: Author) -> Done:
    """Import just what that dry run was given."""
    checked, plan = dashboard.jobs.get(job), _plan(dashboard, job)
    if not _is_dry_run(checked) or checked.state != "done":
        raise RinglessError("only a dry run that went well can be stored")
    with dashboard.acting:
        for other in dashboard.jobs.latest("import", _JOBS_KEPT):
            if other.utc > checked.utc and not _is_dry_run(other):
                raise Stale(f"{other.author} has imported since this account was made ({other.text}). Check again.")
        if uploads.fingerprint(plan.paths) != plan.fingerprint:
            raise Stale("the files have changed since this account was made. Check again.")
        started = _start(dashboard, plan, author, False)
    return Done(text="Started the import", page=f"/import?job={started.name}", job=started.name)
