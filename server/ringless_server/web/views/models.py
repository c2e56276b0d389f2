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
from ringless_server.web.routing import Author, Done, TheDashboard, page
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


def _folder(dashboard: Dashboard, name: str) -> Path:
    for folder in all_bundles(dashboard.study):
        if folder.name == name:
            return folder
    raise RinglessError(f"there is no bundle {name}")


def _live(dashboard: Dashboard, bundle: str | None) -> dict[str, list[Accuracy]]:
    views = {}
    for view in ("station", "bird", "day"):
        tallies = dashboard.snapshot.accuracy[view].get(bundle or "", {})
        rows = [_accuracy(key, tally) for key, tally in tallies.items() if tally.known]
        if view == "day":
            rows.sort(key=lambda row: row.key, reverse=True)
        else:
            rows.sort(key=lambda row: (row.right / row.visits, row.key))
        views[view] = rows[:_ROWS_SHOWN]
    return views


@page(router, "models")
def models(dashboard: TheDashboard, bundle: str | None = None) -> Models:
    """The latest bundles, the rollout, and a bundle's live accuracy: by default, the deployed one's."""
    with dashboard.study.store.connect() as connection:
        stations, deployments = (
            [station for station in stations_of(connection) if not station.revoked],
            history(connection),
        )
    groups, withdrawn, rollouts = (
        sorted({EVERYONE, *(station.group for station in stations)}),
        taken_back(dashboard.study),
        [],
    )
    lines = {group: line_of(deployments, group) for group in groups}
    for group, line in ((group, line) for group, line in lines.items() if line and line[0].group == group):
        own = [station for station in stations if lines[station.group] and lines[station.group][0] is line[0]]
        behind = {
            station.name: bundle_state(station, deployments).bundle
            for station in own
            if not station.heartbeat or station.heartbeat.running != line[0].bundle
        }
        facts = {"group": group, "bundle": line[0].bundle, "on_trial": line[0].on_trial, "can_roll_back": len(line) > 1}
        rollouts.append(Rollout(**facts, running=len(own) - len(behind), behind=behind))
    folders, listed = all_bundles(dashboard.study)[::-1], []
    deployed = {rollout.bundle for rollout in rollouts}
    for folder in folders[:_BUNDLES_SHOWN] + [older for older in folders[_BUNDLES_SHOWN:] if older.name in deployed]:
        decision, live = (
            read_decision(folder),
            dashboard.snapshot.accuracy["bundle"].get(folder.name, {}).get(folder.name),
        )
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
                deployed_to=[rollout.group for rollout in rollouts if rollout.bundle == folder.name],
            )
        )
    chosen = bundle or (rollouts[0].bundle if rollouts else None)
    return Models(
        bundles=listed,
        rollouts=rollouts,
        groups=groups[1:],
        chosen=chosen,
        live=_live(dashboard, chosen),
        drift=dashboard.snapshot.drift.get(chosen or "", []),
        retrain=next(iter(dashboard.jobs.latest("retrain")), None),
    )


@router.get("/api/bundles/{name}/report", response_class=FileResponse)
def report(name: str, dashboard: TheDashboard) -> FileResponse:
    """A bundle's report, as HTML."""
    if not (file := _folder(dashboard, name) / "report.html").exists():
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
def retrain(given: Retrain, dashboard: TheDashboard, author: Author) -> Job:
    """Start a retrain. With `deploy`, its bundle goes out if it passes the gate."""
    options = [
        f"--group={given.group}",
        "--wait=0",
        "--deploy" if given.deploy else "",
        given.only and f"--only={given.only}",
    ]
    purpose = ", to deploy" if given.deploy else ""
    text = f"Retraining {given.only or 'what has new data'}{purpose}"
    job = dashboard.jobs.start("retrain", [option for option in options if option], author, text)
    note(dashboard.study, author, f"Started a retrain{purpose}")
    return job


@router.get("/api/jobs/{name}")
def job(name: str, dashboard: TheDashboard) -> Job:
    """How a retrain, a census or a search for strangers is going."""
    return dashboard.jobs.get(name)


@router.post("/api/deploy")
def deploy(given: Deploy, dashboard: TheDashboard, author: Author) -> Done:
    """Deploy a bundle. One that the gate found worse needs `force`."""
    name = deploy_by_name(dashboard.study, _folder(dashboard, given.bundle), given.group, given.at_once, given.force)
    note(dashboard.study, author, text := f"Deployed {name}{f' to {given.group}' if given.group else ''}")
    return Done(text=text)


@router.post("/api/rollback")
def rollback(given: RollBack, dashboard: TheDashboard, author: Author) -> Done:
    """Go back to the bundle deployed before."""
    name = roll_back(dashboard.study, given.group)
    note(dashboard.study, author, text := f"Rolled {given.group or 'the stations'} back to {name}")
    return Done(text=text)
