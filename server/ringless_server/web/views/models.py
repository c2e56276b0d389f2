"""The models' page: bundles, how they do in the field, and sending them out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, JsonValue

from ringless_server.curation.changes import note
from ringless_server.evaluation.gate import deploy_by_name
from ringless_server.evaluation.live_accuracy import Tally
from ringless_server.fleet.deployments import Deployment, history, line_of, ran_before, rejoin, roll_back
from ringless_server.fleet.roster import EVERYONE, Station, stations_of
from ringless_server.monitoring.alerts import Alert
from ringless_server.monitoring.status import bundle_state
from ringless_server.registry.bundles import (
    all_bundles,
    created,
    damaged_bundles,
    group_of,
    models_of,
    trained_in,
    validation_of,
)
from ringless_server.registry.decision import read_decision
from ringless_server.registry.summary import summary_of
from ringless_server.registry.withdrawals import taken_back
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.jobs import Job
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_server.web.stale import Body, FromPage, refuse_if_stale
from ringless_shared.errors import RinglessError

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
    """It `trained` some of its `models`, and took the rest from its `parent`.

    `validation` is the share of held-out pictures that it named rightly, if that was measured for this bundle.
    """

    name: str
    created: float
    models: list[str]
    trained: list[str]
    parent: str | None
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
    state: dict[str, dict[str, JsonValue]]
    """By group. Any of it may be sent with a deployment or a rollback, as `shown`."""

    alerts: list[Alert]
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
    if why := damaged_bundles(dashboard.study).get(name):
        raise RinglessError(f"bundle {name} is damaged: {why}")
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


def _state_of(deployments: Sequence[Deployment], group: str) -> dict[str, JsonValue]:
    """What a deployment or a rollback in that group relies on."""
    line, earlier = line_of(deployments, group), ran_before(deployments, group)
    shared = line_of(deployments, EVERYONE)
    return {
        "deployed": line[0].bundle if line else None,
        "earlier": earlier.bundle if earlier else None,
        "bundle_of_the_study": shared[0].bundle if shared else None,
    }


def _rollout(group: str, stations: list[Station], deployments: Sequence[Deployment]) -> Rollout | None:
    if not (line := line_of(deployments, group)) or line[0].group != group:
        return None
    own = [station for station in stations if line_of(deployments, station.group)[:1] == line[:1]]
    behind = {
        station.name: bundle_state(station, deployments).bundle
        for station in own
        if not station.heartbeat or station.heartbeat.running != line[0].bundle
    }
    return Rollout(
        group=group,
        bundle=line[0].bundle,
        on_trial=line[0].on_trial,
        running=len(own) - len(behind),
        behind=behind,
        can_roll_back=ran_before(deployments, group) is not None,
    )


@page(router, "models")
def models(dashboard: TheDashboard, bundle: str | None = None) -> Models:
    """The latest bundles, the rollout, and a bundle's live accuracy: by default, the deployed one's."""
    with dashboard.study.store.connect() as connection:
        stations, deployments = (
            [station for station in stations_of(connection) if not station.revoked],
            history(connection),
        )
    groups, withdrawn = sorted({EVERYONE, *(station.group for station in stations)}), taken_back(dashboard.study)
    rollouts = [rollout for group in groups if (rollout := _rollout(group, stations, deployments))]
    folders, listed = all_bundles(dashboard.study)[::-1], []
    deployed = {rollout.bundle for rollout in rollouts}
    for folder in folders[:_BUNDLES_SHOWN] + [older for older in folders[_BUNDLES_SHOWN:] if older.name in deployed]:
        live = dashboard.snapshot.accuracy["bundle"].get(folder.name, {}).get(folder.name)
        trained, decision = trained_in(folder), read_decision(folder)
        listed.append(
            Bundle(
                name=folder.name,
                created=created(folder),
                models=models_of(folder),
                trained=trained,
                parent=summary_of(folder).parent,
                group=group_of(folder),
                validation=Tally(validation_of(folder)).share("right") if "sight" in trained else None,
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
        state={group: _state_of(deployments, group) for group in groups},
        alerts=[
            alert
            for alert in dashboard.alerts([], deployments)
            if "bundle" in alert.about and alert.about != f"bundle {chosen}"
        ],
        chosen=chosen,
        live=_live(dashboard, chosen),
        drift=dashboard.snapshot.drift.get(chosen or "", []),
        retrain=dashboard.jobs.newest("retrain"),
    )


@router.get("/api/bundles/{name}/report", response_class=FileResponse)
def report(name: str, dashboard: TheDashboard) -> FileResponse:
    """A bundle's report, as HTML."""
    if not (file := _folder(dashboard, name) / "report.html").exists():
        raise RinglessError(f"bundle {name} has no report")
    return FileResponse(file)


class Retrain(Body):
    only: Literal["finder", "sight", "detector", "voice"] | None = None
    deploy: bool = False
    group: Group = EVERYONE


class Deploy(FromPage):
    bundle: str
    group: Group = EVERYONE
    at_once: bool = False
    force: bool = False


class RollBack(FromPage):
    """With `rejoin`, the group gives up its own bundles for that of the whole study."""

    group: Group = EVERYONE
    rejoin: bool = False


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


def _refuse_if_moved_on(dashboard: Dashboard, given: Deploy | RollBack) -> None:
    """`shown` is the page's `state`, of which only the chosen group's counts."""
    with dashboard.study.store.connect() as connection:
        now = _state_of(history(connection), given.group)
    if isinstance(shown := given.shown.get(given.group), dict):
        relied_on = ["deployed"]
        if isinstance(given, RollBack):
            relied_on.append("bundle_of_the_study" if given.rejoin else "earlier")
        refuse_if_stale({name: shown[name] for name in relied_on if name in shown}, now)


@router.post("/api/deploy")
def deploy(given: Deploy, dashboard: TheDashboard, author: Author) -> Done:
    """Deploy a bundle. One that the gate found worse needs `force`."""
    with dashboard.acting:
        _refuse_if_moved_on(dashboard, given)
        name = deploy_by_name(
            dashboard.study, _folder(dashboard, given.bundle), given.group, given.at_once, given.force
        )
    note(dashboard.study, author, text := f"Deployed {name}{f' to {given.group}' if given.group else ''}")
    return Done(text=text)


@router.post("/api/rollback")
def rollback(given: RollBack, dashboard: TheDashboard, author: Author) -> Done:
    """Go back to the bundle that the stations ran before."""
    with dashboard.acting:
        _refuse_if_moved_on(dashboard, given)
        if given.rejoin:
            text = f"Returned {given.group} to the study's bundle, {rejoin(dashboard.study, given.group)}"
        else:
            text = f"Rolled {given.group or 'the stations'} back to {roll_back(dashboard.study, given.group)}"
    note(dashboard.study, author, text)
    return Done(text=text)
