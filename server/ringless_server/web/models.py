"""The models' page: bundles, how they do in the field, and sending them out."""

from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from ringless_server.curation.changes import note
from ringless_server.evaluation.gate import deploy_by_name
from ringless_server.evaluation.live_accuracy import Tally
from ringless_server.fleet.deployments import history, line_of, roll_back
from ringless_server.fleet.roster import EVERYONE, stations_of
from ringless_server.monitoring.status import bundle_state
from ringless_server.registry.bundles import all_bundles, created, group_of, models_of, validation_of
from ringless_server.registry.decision import read_decision
from ringless_server.registry.withdrawals import taken_back
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.jobs import Job
from ringless_server.web.routing import Author, Done, TheDesk, page
from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen

router = APIRouter(tags=["models"])

Group = Annotated[str, Field(pattern=r"^([a-z0-9][a-z0-9_-]{0,39})?$")]
_BUNDLES_SHOWN, _ROWS_SHOWN = 10, 10


class Accuracy(BaseModel):
    """Of tagged visits by birds that the bundle knows."""

    key: str
    visits: int
    right: int
    wrong: int


class Bundle(BaseModel):
    """`validation` is the share of held-out pictures that it named rightly."""

    name: str
    created: float
    models: list[str]
    group: str
    validation: float | None
    live: Accuracy | None
    gate: Literal["passed", "thin", "worse"] | None
    remark: str | None
    deployed_to: list[str]


class Rollout(BaseModel):
    """`behind` has the stations that do not run it, and why."""

    group: str
    bundle: str
    on_trial: bool
    running: int
    behind: dict[str, str]
    can_roll_back: bool


class Models(BaseModel):
    """`live` is for the bundle `chosen`: the worst stations and birds, and the latest days."""

    bundles: list[Bundle]
    rollouts: list[Rollout]
    groups: list[str]
    chosen: str | None
    live: dict[str, list[Accuracy]]
    drift: list[str]
    retrain: Job | None


def _accuracy(key: object, own: Tally) -> Accuracy:
    return Accuracy(key=str(key), visits=own.known, right=own["right"], wrong=own["wrong"])


def _folder(desk: Dashboard, name: str) -> Path:
    if folder := next((one for one in all_bundles(desk.study) if one.name == name), None):
        return folder
    raise RinglessError(f"there is no bundle {name}")


def _live(desk: Dashboard, bundle: str | None) -> dict[str, list[Accuracy]]:
    views = {}
    for view in ("station", "bird", "day"):
        own = [(key, one) for key, one in desk.glance.accuracy[view].get(bundle or "", {}).items() if one.known]
        own.sort(
            key=(lambda pair: -pair[0].toordinal())
            if view == "day"
            else (lambda pair: (pair[1].share("right"), pair[0]))
        )
        views[view] = [_accuracy(*pair) for pair in own[:_ROWS_SHOWN]]
    return views


@page(router, "models")
def models(desk: TheDesk, bundle: str | None = None) -> Models:
    """The latest bundles, the rollout, and a bundle's live accuracy: by default, the deployed one's."""
    with desk.study.store.connect() as connection:
        stations, deployments = [one for one in stations_of(connection) if not one.revoked], history(connection)
    groups, withdrawn, rollouts = sorted({EVERYONE, *(one.group for one in stations)}), taken_back(desk.study), []
    lines = {group: line_of(deployments, group) for group in groups}
    for group, line in ((group, line) for group, line in lines.items() if line and line[0].group == group):
        own = [one for one in stations if lines[one.group] and lines[one.group][0] is line[0]]
        behind = {
            one.name: bundle_state(one, deployments)["bundle"]
            for one in own
            if not one.heartbeat or one.heartbeat.running != line[0].bundle
        }
        facts = {"group": group, "bundle": line[0].bundle, "on_trial": line[0].on_trial, "can_roll_back": len(line) > 1}
        rollouts.append(Rollout(**facts, running=len(own) - len(behind), behind=behind))
    folders, listed = all_bundles(desk.study)[::-1], []
    for folder in (
        one for one in folders if one in folders[:_BUNDLES_SHOWN] or one.name in {own.bundle for own in rollouts}
    ):
        decision, live = read_decision(folder), desk.glance.accuracy["bundle"].get(folder.name, {}).get(folder.name)
        listed.append(
            Bundle(
                name=folder.name,
                created=created(folder),
                models=models_of(folder),
                group=group_of(folder),
                validation=Tally(validation_of(folder)).share("right"),
                live=_accuracy(folder.name, live) if live and live.known else None,
                gate=decision.outcome if decision else None,
                remark=withdrawn.get(folder.name) or (decision.summary if decision else None),
                deployed_to=[one.group for one in rollouts if one.bundle == folder.name],
            )
        )
    chosen = bundle or (rollouts[0].bundle if rollouts else None)
    return Models(
        bundles=listed,
        rollouts=rollouts,
        groups=groups[1:],
        chosen=chosen,
        live=_live(desk, chosen),
        drift=desk.glance.drift.get(chosen or "", []),
        retrain=next(iter(desk.jobs.latest("retrain")), None),
    )


@router.get("/api/bundles/{name}/report", response_class=FileResponse)
def report(name: str, desk: TheDesk) -> FileResponse:
    """A bundle's report, as HTML."""
    if not (file := _folder(desk, name) / "report.html").exists():
        raise RinglessError(f"bundle {name} has no report")
    return FileResponse(file)


class Retrain(Frozen):
    only: Literal["finder", "sight", "detector", "voice"] | None = None
    deploy: bool = False
    group: Group = EVERYONE


class Deploy(Frozen):
    bundle: str
    group: Group = EVERYONE
    at_once: bool = False
    force: bool = False


class RollBack(Frozen):
    group: Group = EVERYONE


@router.post("/api/retrain")
def retrain(given: Retrain, desk: TheDesk, author: Author) -> Job:
    """Start a retrain. With `deploy`, its bundle goes out if it passes the gate."""
    options = [
        f"--group={given.group}",
        "--wait=0",
        *[f"--only={given.only}"] * bool(given.only),
        *["--deploy"] * given.deploy,
    ]
    job = desk.jobs.start(
        "retrain", options, author, f"Retraining {given.only or 'what has new data'}{', to deploy' * given.deploy}"
    )
    note(desk.study, author, f"Started a retrain{', to deploy' * given.deploy}")
    return job


@router.get("/api/jobs/{name}")
def job(name: str, desk: TheDesk) -> Job:
    """How a retrain, a census or a search for strangers is going."""
    return desk.jobs.get(name)


@router.post("/api/deploy")
def deploy(given: Deploy, desk: TheDesk, author: Author) -> Done:
    """Deploy a bundle. One that the gate found worse needs `force`."""
    name = deploy_by_name(desk.study, _folder(desk, given.bundle), given.group, given.at_once, given.force)
    note(desk.study, author, text := f"Deployed {name}{f' to {given.group}' * bool(given.group)}")
    return Done(text=text)


@router.post("/api/rollback")
def rollback(given: RollBack, desk: TheDesk, author: Author) -> Done:
    """Go back to the bundle deployed before."""
    name = roll_back(desk.study, given.group)
    note(desk.study, author, text := f"Rolled {given.group or 'the stations'} back to {name}")
    return Done(text=text)
