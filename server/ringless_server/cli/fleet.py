"""Commands that look after stations in the field."""

from typing import Annotated

import typer

from ringless_server.cli.options import StudyFolder, open_study
from ringless_server.cli.stations import station
from ringless_shared.errors import RinglessError


@station.command("set")
def set_settings(
    name: str,
    settings: Annotated[list[str] | None, typer.Argument(metavar="NAME=VALUE...")] = None,
    undo: Annotated[list[str] | None, typer.Option(help="A setting that goes back to the card's value.")] = None,
    study: StudyFolder = None,
) -> None:
    """Change a station's settings. It goes back by itself if it then cannot connect, or a part stops working."""
    from ringless_server.fleet.orders import change_settings
    from ringless_server.fleet.station_settings import read_setting

    if not settings and not undo:
        raise RinglessError("give a setting, as in `ringless station set oak camera.interval=1`")
    wanted = change_settings(open_study(study), name, dict(map(read_setting, settings or [])), undo or [])
    listed = ", ".join(f"{key} = {value}" for key, value in wanted.items())
    print(f"Station {name} will try {listed or 'its own settings'}.")
    print("`ringless status` shows how that goes.")


@station.command()
def group(
    group: Annotated[str, typer.Argument(help='A name, or "none".')], names: list[str], study: StudyFolder = None
) -> None:
    """Put stations in a group, which can run a bundle of its own."""
    from ringless_server.fleet.credentials import set_group

    set_group(open_study(study), names, "" if group.lower() == "none" else group)
    print(f"{', '.join(names)}: in group {group.lower()}")


@station.command()
def revoke(name: str, study: StudyFolder = None) -> None:
    """Shut a station out, as when its card is stolen. What it has sent stays."""
    from ringless_server.fleet.credentials import revoke_station

    revoke_station(opened := open_study(study), name)
    print(f"Revoked {name}. `ringless station renew {name}` makes the settings for a new card.")
    if opened.settings.external_broker:
        print("The server now ignores it. Take its user off your broker too.")


@station.command()
def renew(name: str, study: StudyFolder = None) -> None:
    """Give a station a new password, for a new card. The old card is shut out."""
    from ringless_server.fleet.credentials import renew_station

    path = renew_station(opened := open_study(study), name)
    print(f"Wrote {path}. Copy it onto the card's drive called bootfs.")
    print(f"The box needs the new label, {path.with_suffix('.html')}.")
    if opened.settings.external_broker:
        print("Change the password on your broker too: until then, the old card gets in.")


@station.command()
def label(name: str, study: StudyFolder = None) -> None:
    """Write the label for a station's box again, with the QR codes for its set-up page."""
    from ringless_server.fleet.label import write_label
    from ringless_server.fleet.roster import station_called

    with (opened := open_study(study)).store.connect() as connection:
        file = opened.folder / "stations" / f"{station_called(connection, name).name}.toml"
    print(f"Wrote {write_label(file)}. Print it, and keep it inside the station's box.")


@station.command()
def resend(
    names: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None, study: StudyFolder = None
) -> None:
    """Have stations send again whatever the study lacks, as after putting back an old copy of it by hand."""
    from ringless_server.fleet.orders import ask_to_resend
    from ringless_server.fleet.roster import station_called

    with open_study(study).store.begin() as connection:
        ask_to_resend(connection, {station_called(connection, name).name for name in names} if names else None)
    print("They will, when they next connect or a stick reaches them.")
