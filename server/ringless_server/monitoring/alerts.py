"""What needs someone's attention, at a station or in the study."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pydantic import BaseModel

from ringless_server.evidence.miss_rate import ASK_FOR_BOXES, HIGH_MISS_RATE
from ringless_server.fleet.deployments import Deployment, refused_by_canaries
from ringless_server.fleet.roster import Station
from ringless_server.fleet.station_settings import card_file, card_settings, standing_changes
from ringless_server.monitoring.overview import StationTotals
from ringless_server.study.folder import Study
from ringless_server.study.settings import AlertSettings
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.messages import Heartbeat

_UNTAGGED_WITHOUT_A_READ = 20
_CAUGHT_UP = 1000
_PARTS = {"recorder": "microphone", "card": "disk"}
_COLLECTING = ("reader", "camera", "microphone", "disk", "power")
_SETTINGS_FILE = "settings file"


class Alert(BaseModel):
    """An `urgent` one means that data is being lost. `about` stays the same for as long as the trouble lasts."""

    station: str | None
    about: str
    text: str
    urgent: bool

    @property
    def key(self) -> str:
        return f"{self.station or 'study'}: {self.about}"


class Trouble(NamedTuple):
    about: str
    text: str
    urgent: bool = False


def lasting(seconds: float) -> str:
    count, unit = next(
        ((round(seconds / size), unit) for size, unit in ((86_400, "days"), (3600, "hours")) if seconds >= 2 * size),
        (round(seconds / 60), "minutes"),
    )
    return f"{count} {unit.removesuffix('s') if count == 1 else unit}"


def _silence(station: Station, limits: AlertSettings, now: float) -> Iterator[Trouble]:
    """A new card does not end a silence. Only hearing from it does."""
    if now - (station.last_seen or station.issued or 0) <= 60 * limits.silent_minutes:
        return
    if station.last_seen:
        yield Trouble("silent", f"Nothing has been heard from it for {lasting(now - station.last_seen)}.", True)
    else:
        age = f", though its file was made {lasting(now - station.issued)} ago" if station.issued else ""
        yield Trouble("silent", f"It has never been heard from{age}. Check its card, power and network.")


def _no_reads(station: Station, totals: StationTotals, limits: AlertSettings) -> Iterator[Trouble]:
    """A reader that has stopped, or lost its antenna, looks the same on the wire as an empty perch."""
    busy = totals.untagged >= _UNTAGGED_WITHOUT_A_READ
    visitors = f", though {totals.untagged} pictures of visitors have been taken" if busy else ""
    quiet = (station.last_seen or 0) - (totals.last_read or station.issued or 0)
    overdue = quiet > 3600 * limits.no_reads_hours
    if totals.last_read and overdue:
        yield Trouble("reader", f"No tag has been read for {lasting(quiet)}{visitors and f'{visitors} since'}.", busy)
    elif not totals.last_read and not totals.counts["reads"] and (overdue or busy):
        yield Trouble("reader", f"It has never read a tag{visitors}. Hold a tag on the perch to test it.", busy)


def _reported(beat: Heartbeat, cut_off: bool, limits: AlertSettings) -> Iterator[Trouble]:
    parts = {_PARTS.get(part, part): fault for part, fault in beat.parts.items() if fault}
    for part, fault in parts.items():
        yield Trouble(part, f"{fault[:1].upper()}{fault[1:].rstrip('.')}.", part in _COLLECTING)
    if cut_off and "disk" not in parts and (days := beat.days_left) is not None and days < limits.fewest_days:
        yield Trouble("disk", f"Its card has space for {days:.0f} more days of what it cannot deliver.", days < 3)
    if beat.refusal:
        yield Trouble("bundle", f"It refused bundle {beat.refusal.bundle}: {beat.refusal.reason}")
    if beat.settings.refusal:
        yield Trouble("settings", f"It went back to its earlier settings: {beat.settings.refusal}")


def alerts_of(
    station: Station, totals: StationTotals, miss_rate: float | None, offline: bool, limits: AlertSettings, now: float
) -> list[Alert]:
    """The most pressing first. A station that is `offline` on purpose is never silent."""
    if station.revoked:
        return []
    troubles = [] if offline else list(_silence(station, limits, now))
    if station.outdated:
        troubles.append(Trouble("version", station.outdated.describe()[0]))
    if beat := station.heartbeat:
        troubles += _reported(beat, offline or beat.unsent >= _CAUGHT_UP, limits)
        if "reader" in beat.parts and not beat.parts["reader"] and (offline or beat.unsent < _CAUGHT_UP):
            troubles += _no_reads(station, totals, limits)
        if (miss_rate or 0) > HIGH_MISS_RATE:
            missed = f"No bird is found in {miss_rate:.0%} of its tagged pictures. {ASK_FOR_BOXES}"
            troubles.append(Trouble("finder", missed))
    troubles.sort(key=lambda trouble: not trouble.urgent)
    return [Alert(station=station.name, **trouble._asdict()) for trouble in troubles]


@lru_cache(2048)
def _read_card(study: Study, name: str, _version: object) -> tuple[bool, str | None]:
    """Whether the station is offline on purpose, and what is wrong with its file."""
    try:
        card = card_settings(study, name)
    except (RinglessError, OSError) as error:
        return False, str(error).replace(str(card_file(study, name)), f"stations/{name}.toml")
    return bool(card and card.offline), None


def station_alerts(
    study: Study, station: Station, totals: StationTotals, miss_rate: float | None, now: float
) -> list[Alert]:
    file = card_file(study, station.name)
    offline, fault = _read_card(study, station.name, file.exists() and (file.stat().st_mtime_ns, file.stat().st_size))
    offline = bool(standing_changes(station).get("offline", offline))
    alerts = alerts_of(station, totals, miss_rate, offline, study.settings.alerts, now)
    if fault and not station.revoked:
        alerts.append(Alert(station=station.name, about=_SETTINGS_FILE, text=fault, urgent=False))
    return alerts


def rollout_alerts(deployments: Sequence[Deployment]) -> list[Alert]:
    """A canary is sent back to its old bundle at once, so its own report of a refusal may last only seconds."""
    return [
        Alert(
            station=None,
            about=f"rollout of bundle {deployment.bundle}{f' to {deployment.group}' if deployment.group else ''}",
            text=f"It was withdrawn, since {deployment.why}",
            urgent=False,
        )
        for deployment in refused_by_canaries(deployments)
    ]


def ending_of(key: str, stations: Mapping[str, Station]) -> str | None:
    """What to say of an alert that no longer stands. None until there is evidence that its trouble has ended."""
    name, _, about = key.partition(": ")
    if (station := stations.get(name)) is None:
        return f"{key} no longer needs attention."
    if station.revoked:
        return f"{key} is no longer watched, since the station was revoked."
    beat = station.heartbeat
    # A renewed station has yet to report, and one with a backlog has yet to send its reads.
    unknown = beat is None or (about == "reader" and beat.unsent >= _CAUGHT_UP)
    return None if unknown and about != _SETTINGS_FILE and not station.outdated else f"{key} is well again."
