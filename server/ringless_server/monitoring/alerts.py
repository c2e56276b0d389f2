"""What needs someone's attention at a station."""

from collections.abc import Iterator

from pydantic import BaseModel

from ringless_server.evidence.miss_rate import ASK_FOR_BOXES, HIGH_MISS_RATE
from ringless_server.fleet.roster import Station
from ringless_server.monitoring.overview import StationTotals
from ringless_server.study.settings import AlertSettings

_UNTAGGED_WITHOUT_A_READ = 20
_CAUGHT_UP = 1000
_PARTS = {"recorder": "microphone", "card": "disk"}
_COLLECTING = ("reader", "camera", "microphone", "disk", "power")


class Alert(BaseModel):
    """An `urgent` one means that data is being lost. `about` stays the same for as long as the trouble lasts."""

    station: str | None
    about: str
    text: str
    urgent: bool


def lasting(seconds: float) -> str:
    count, unit = next(
        ((round(seconds / size), unit) for size, unit in ((86_400, "days"), (3600, "hours")) if seconds >= 2 * size),
        (round(seconds / 60), "minutes"),
    )
    return f"{count} {unit.removesuffix('s') if count == 1 else unit}"


def alerts_of(
    station: Station, totals: StationTotals, miss_rate: float | None, offline: bool, limits: AlertSettings, now: float
) -> list[Alert]:
    """The most pressing first. A station that is `offline` on purpose is never silent."""

    def troubles() -> Iterator[tuple[str, str, bool]]:
        beat, last_heard = station.heartbeat, station.last_seen or 0
        if station.revoked or beat is None:
            return
        if not offline and now - last_heard > 60 * limits.silent_minutes:
            yield "silent", f"Nothing has been heard from it for {lasting(now - last_heard)}.", True
        parts = {_PARTS.get(part, part): fault for part, fault in beat.parts.items() if fault}
        for part, fault in parts.items():
            yield part, f"{fault[:1].upper()}{fault[1:].rstrip('.')}.", part in _COLLECTING
        # A reader that has stopped, or lost its antenna, looks the same on the wire as an empty perch.
        if (
            "reader" in beat.parts
            and "reader" not in parts
            and totals.last_read
            and (offline or beat.unsent < _CAUGHT_UP)
        ):
            quiet, busy = last_heard - totals.last_read, totals.untagged >= _UNTAGGED_WITHOUT_A_READ
            if quiet > 3600 * limits.no_reads_hours:
                since = f", though {totals.untagged} pictures of visitors have been taken since" if busy else ""
                yield "reader", f"No tag has been read for {lasting(quiet)}{since}.", busy
        if (
            "disk" not in parts
            and beat.days_left is not None
            and beat.days_left < limits.fewest_days
            and (offline or beat.unsent >= _CAUGHT_UP)
        ):
            yield (
                "disk",
                f"Its card has space for {beat.days_left:.0f} more days of what it cannot deliver.",
                beat.days_left < 3,
            )
        if beat.refusal:
            yield "bundle", f"It refused bundle {beat.refusal.bundle}: {beat.refusal.reason}", False
        if beat.settings.refusal:
            yield "settings", f"It went back to its earlier settings: {beat.settings.refusal}", False
        if (miss_rate or 0) > HIGH_MISS_RATE:
            yield "finder", f"No bird is found in {miss_rate:.0%} of its tagged pictures. {ASK_FOR_BOXES}", False

    found = [Alert(station=station.name, about=about, text=text, urgent=urgent) for about, text, urgent in troubles()]
    return sorted(found, key=lambda alert: not alert.urgent)
