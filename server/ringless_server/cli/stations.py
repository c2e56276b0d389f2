"""Commands that make a station and its card."""

from pathlib import Path
from typing import Annotated

import typer

from ringless_server.cli import panels
from ringless_server.cli.options import Cropped, StudyFolder, command_group, open_study
from ringless_shared.errors import RinglessError

app = command_group()
station, image = command_group("Add stations and look after them."), command_group("Make stations' SD cards.")
app.add_typer(station, name="station", rich_help_panel=panels.STATIONS)
app.add_typer(image, name="image", rich_help_panel=panels.STATIONS)


@station.command()
def add(
    name: str,
    role: Annotated[
        list[str] | None,
        typer.Option(help="tag (the default), enclosure, motion, sensor or listening; may be repeated."),
    ] = None,
    latitude: Annotated[float | None, typer.Option(help="In degrees, negative to the south.")] = None,
    longitude: Annotated[float | None, typer.Option(help="In degrees, negative to the west.")] = None,
    wifi: Annotated[str | None, typer.Option(help="The network's name.")] = None,
    wifi_password: Annotated[str | None, typer.Option(help='Asked for if not given; "" for an open network.')] = None,
    country: Annotated[str | None, typer.Option(help="Where the Wi-Fi is, such as GB or NZ.")] = None,
    address: Annotated[
        list[str] | None, typer.Option(help="One more place to find the server; may be repeated.")
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="It will have no network, and so needs an RTC.")] = False,
    daily_mb: Annotated[float | None, typer.Option(help="The most that a metered link may carry in a day.")] = None,
    ssh_key: Annotated[Path | None, typer.Option(help="A .pub file. Without one there is no SSH.")] = None,
    reader: Annotated[str | None, typer.Option(help="rfidlog (the default), rfidrw-e or rdm6300.")] = None,
    individual: Annotated[str | None, typer.Option(help="The bird in an enclosure.")] = None,
    sensor_pin: Annotated[int | None, typer.Option(help="The sensor's GPIO number.")] = None,
    schedule: Annotated[str | None, typer.Option(help="When to listen: night, day, dawn, always, 21:00-04:30.")] = None,
    cropped: Cropped = False,
    group: Annotated[str, typer.Option(help="Stations in a group can run a bundle of their own.")] = "",
    study: StudyFolder = None,
) -> None:
    """Make a station's password and the settings file for its card."""
    from ringless_server.fleet.new_station import NewStation, create_station
    from ringless_shared.settings.files import checked

    opened = open_study(study)
    if wifi and country and wifi_password is None:
        wifi_password = typer.prompt(f"The password of {wifi}", "", hide_input=True, show_default=False)
    options = {
        "name": name,
        "role": role or [],
        "latitude": latitude,
        "longitude": longitude,
        "wifi": wifi,
        "wifi_password": wifi_password,
        "country": country,
        "address": address or [],
        "offline": offline,
        "daily_mb": daily_mb,
        "ssh_key": ssh_key and ssh_key.read_text(encoding="utf-8", errors="replace"),
        "reader": reader,
        "individual": individual,
        "sensor_pin": sensor_pin,
        "schedule": schedule,
        "cropped": cropped,
        "group": group,
    }
    path, advice = create_station(opened, checked(NewStation, options, f"station {name}"))
    print(f"Wrote {path}. Copy it onto the card's drive called bootfs; it holds the station's password.")
    print(f"Print {path.with_suffix('.html')} and keep it in the box. Its QR codes open the set-up page on a phone.")
    for line in advice:
        print(line)


@image.command()
def build(
    base: Annotated[Path | None, typer.Option(help="64-bit Raspberry Pi OS Lite Trixie, as downloaded.")] = None,
    bootstrap: Annotated[
        str | None, typer.Option(metavar="trixie", help="Start from Debian, which has no Pi camera.")
    ] = None,
    output: Annotated[Path, typer.Option(help="Ending in .img.xz, or .img.")] = Path("ringless.img.xz"),
) -> None:
    """Make the image that every station's card is flashed with. It needs Linux, root and the internet."""
    from ringless_deploy.image import build_image

    if (base is None) == (bootstrap is None):
        raise RinglessError("give either --base or --bootstrap")
    build_image(base or str(bootstrap), output)
    print(f"Wrote {output} and {output}.sha256. Flash it, then copy a station's file onto the drive called bootfs.")


@image.command()
def wheels(folder: Annotated[Path, typer.Argument(help="A new folder.")]) -> None:
    """Download this Ringless and its libraries as a station needs them, for an upgrade over SSH."""
    from ringless_deploy.software import TRIXIE, download

    folder.mkdir(parents=True)
    download(folder, **TRIXIE)
    print(f"Wrote the wheels to {folder}. docs/image.md says how to install them on a station.")


@image.command()
def personalise(
    target: Annotated[Path, typer.Argument(help="A flashed card's bootfs drive, or an image.")],
    station: Annotated[str, typer.Argument(help="A station's name, or its settings file.")],
    output: Annotated[Path | None, typer.Option(help="For an image. Default: STATION.img.")] = None,
    study: StudyFolder = None,
) -> None:
    """Check a station's settings, and put them on a card or into a copy of an image."""
    from ringless_deploy.personalise import personalise

    file = Path(station) if Path(station).is_file() else open_study(study).folder / "stations" / f"{station}.toml"
    print(f"Wrote {personalise(target, file, output)}. It holds the station's passwords until its first boot.")
