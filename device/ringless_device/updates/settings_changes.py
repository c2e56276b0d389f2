"""Settings changed from the server or a phone. They lie over the card's; the server's stay only if they work."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from pydantic import JsonValue

from ringless_device.hardware.clock import SystemClock
from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.io import durable
from ringless_shared.protocol.messages import SettingsState
from ringless_shared.protocol.orders import ChangeSettings, changed, read_order, value_of
from ringless_shared.settings.station import StationSettings

log = logging.getLogger(__name__)

_MOST_BOOTS = 3
_FAULTLESS_SHARE = 0.1


class _Change(Frozen):
    """It lapses once the card's file no longer says `over`, so that a person at the station has the last word."""

    value: JsonValue
    over: JsonValue


class _Trial(Frozen):
    changes: dict[str, _Change]
    seconds: float
    faulty_before: list[str]
    boots: list[str]
    began: float


class _Stored(Frozen):
    serial: int = 0
    kept: dict[str, _Change] = {}
    trial: _Trial | None = None
    refusal: str | None = None


class Changes:
    def __init__(self, card: StationSettings, data: Path) -> None:
        self._card, self._file, self._boot = card, data / "changes.json", SystemClock(data).boot
        self._well_since: float | None = None
        self._in_force = (dict[str, _Change](), card)

    def _load(self) -> _Stored:
        with suppress(FileNotFoundError, ValueError):
            return _Stored.model_validate_json(self._file.read_bytes())
        return _Stored()

    def _save(self, **fields: object) -> None:
        durable.write(self._file, self._load().model_copy(update=fields).model_dump_json().encode(), mode=0o600)

    def _standing(self, changes: dict[str, _Change]) -> dict[str, JsonValue]:
        with suppress(RinglessError):  # The card's file may since have changed so that they no longer fit it.
            values = {
                name: change.value for name, change in changes.items() if value_of(self._card, name) == change.over
            }
            changed(self._card, values)
            return values
        return {}

    def settings(self) -> StationSettings:
        """Those in force: the same object until they change."""
        stored = self._load()
        changes = stored.trial.changes if stored.trial else stored.kept
        if changes != self._in_force[0]:
            self._in_force = changes, changed(self._card, self._standing(changes))
        return self._in_force[1]

    def state(self) -> SettingsState:
        stored = self._load()
        return SettingsState(
            serial=stored.serial, values=self._standing(stored.kept), trying=bool(stored.trial), refusal=stored.refusal
        )

    def take(self, line: bytes, faults: dict[str, str | None]) -> None:
        order, stored = read_order(ChangeSettings, line, self._card), self._load()
        if order.serial <= stored.serial:
            return
        try:
            changed(self._card, order.values)
        except RinglessError as error:
            self._save(serial=order.serial, trial=None, refusal=str(error)[:1000])
            return
        trial = _Trial(
            changes={
                name: _Change(value=value, over=value_of(self._card, name)) for name, value in order.values.items()
            },
            seconds=order.trial_seconds,
            faulty_before=stored.trial.faulty_before if stored.trial else [part for part in faults if faults[part]],
            boots=[self._boot],
            began=time.monotonic(),
        )
        self._save(serial=order.serial, trial=trial, refusal=None)

    def set_at_the_station(self, name: str, value: JsonValue) -> None:
        """It needs no trial, since a person is there. The server learns of it from the heartbeat."""
        changed(self._card, {name: value})
        stored, change = self._load(), {name: _Change(value=value, over=value_of(self._card, name))}
        trial = stored.trial and stored.trial.model_copy(update={"changes": stored.trial.changes | change})
        self._save(kept=stored.kept | change, trial=trial)

    def judge(self, running: StationSettings, connected: bool, faults: dict[str, str | None]) -> None:
        """Keep a trial once the station has been well with it for a while, and give it up when its time is over."""
        trial, now = self._load().trial, time.monotonic()
        if trial is None or running != self.settings():
            self._well_since = None
            return
        if trial.boots[-1] != self._boot:
            self._save(trial=(trial := trial.model_copy(update={"boots": [*trial.boots, self._boot], "began": now})))
        trouble = [] if connected or self._card.offline else ["the station could not reach the server"]
        trouble += [
            f"{part}: {faults[part]}"
            for part in running.daemons
            if faults.get(part) and part not in trial.faulty_before
        ]
        self._well_since = None if trouble else self._well_since or now
        if self._well_since and now - self._well_since >= _FAULTLESS_SHARE * trial.seconds:
            self._save(kept=trial.changes, trial=None)
        elif trouble and (now - trial.began > trial.seconds or len(trial.boots) > _MOST_BOOTS):
            log.error("Going back to the earlier settings: %s", trouble[0])
            self._save(trial=None, refusal=trouble[0][:1000])
