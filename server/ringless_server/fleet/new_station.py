"""What a person chooses when they add a station, by command or on the pages."""

from pathlib import Path

from ringless_server.fleet.credentials import add_station
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.settings.files import load
from ringless_shared.settings.station import StationSettings


class NewStation(Frozen):
    """The options of `ringless station add`. `ssh_key` is the key itself."""

    name: str
    role: list[str] = []
    latitude: float | None = None
    longitude: float | None = None
    wifi: str | None = None
    wifi_password: str | None = None
    country: str | None = None
    address: list[str] = []
    offline: bool = False
    daily_mb: float | None = None
    ssh_key: str | None = None
    reader: str | None = None
    individual: str | None = None
    sensor_pin: int | None = None
    schedule: str | None = None
    cropped: bool = False
    group: str = ""


def _given(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def create_station(study: Study, new: NewStation) -> tuple[Path, list[str]]:
    """Returns its settings file, and what else the person should know."""
    if new.schedule and "listening" not in map(str.lower, new.role):
        raise RinglessError("a schedule is for the role listening")
    if (new.wifi is None) != (new.country is None) or (new.wifi_password and not new.wifi):
        raise RinglessError("a Wi-Fi network's name and its country go together")
    values = _given(
        roles=new.role or None,
        individual=new.individual,
        latitude=new.latitude,
        longitude=new.longitude,
        wifi=new.wifi and _given(name=new.wifi, password=new.wifi_password or None, country=new.country),
        offline=new.offline,
        daily_mb=new.daily_mb,
        ssh_key=new.ssh_key,
        reader=_given(model=new.reader),
        camera={"cropped": new.cropped},
        microphone=_given(
            schedule=new.schedule, timezone=study.settings.timezone, rate=study.settings.sound.filled().rate
        ),
        pins=_given(sensor=new.sensor_pin),
    )
    path, advice = add_station(study, new.name, new.address, new.group, **values), []
    if load(StationSettings, path).points_at_itself:
        advice.append(
            "This study listens on this machine alone, so the file is for `ringless-station replay` and no card."
        )
    elif not (new.wifi or new.offline):
        advice.append(
            "It names no Wi-Fi, so the station needs a network cable or a modem, or a [wifi] section in that file."
        )
    if study.settings.external_broker:
        advice.append("Give your broker the user name and password that stand in that file.")
    return path, advice
