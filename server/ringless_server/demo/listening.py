"""The demo's night."""

import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.db.schema import EVERYONE
from ringless_server.demo.night import Sing, Sung, name_of, record_last_season, record_night
from ringless_server.demo.processes import finish, running
from ringless_server.demo.singing import sing
from ringless_server.fleet.credentials import add_station
from ringless_server.imports.calls import import_background, import_calls
from ringless_server.imports.examples import import_examples
from ringless_server.study.folder import Study
from ringless_server.web.jobs import Jobs
from ringless_server.web.views.census import CENSUS_FILES
from ringless_shared.errors import RinglessError
from ringless_shared.records import UNKNOWN

KNOWN, HEARD, STRANGERS = range(1, 13), range(1, 5), range(101, 104)
PAPAROA = {"roles": "listening", "latitude": -42.35, "longitude": 171.38, "microphone": {"rate": 8000}}
MIDNIGHT = datetime(2025, 5, 20, 12, tzinfo=UTC)


def import_last_season(study: Study, folder: Path, sing: Sing = sing) -> None:
    record_last_season(folder, KNOWN, 8, MIDNIGHT.replace(year=2024), sing)
    import_calls(study, [folder / "calls.csv"])
    import_background(study, [folder / "background"])
    import_examples(study, [folder / "sounds"])


def mark_night(study: Study, sung: list[Sung], began: datetime) -> Counter[str]:
    """What the stations' calls say, against who really called."""
    with study.store.connect() as connection:
        rows = connection.execute(select(schema.sounds).where(schema.standing_call, ~schema.sounds.c.imported)).all()
    middles = [row.utc + (row.start + row.end) / 2 - began.timestamp() for row in rows]
    marks = Counter({"false calls": sum(not any(call.start < at < call.end for call in sung) for at in middles)})
    for call in sung:
        said = [row.individual or UNKNOWN for row, at in zip(rows, middles, strict=True) if call.start < at < call.end]
        answers = {(): "missed", (name_of(call.bird),): "named rightly", (UNKNOWN,): "called unknown"}
        marks[
            f"{'known birds' if call.bird in KNOWN else 'strangers'}: {answers.get(tuple(said), 'named wrongly')}"
        ] += 1
    return marks


def listen(study: Study, folder: Path) -> None:
    night, sung = record_night(folder / "night", 9, MIDNIGHT, [*HEARD, *STRANGERS], 8)
    station = ["--settings", add_station(study, "gully", (), EVERYONE, **PAPAROA), "--data", folder / "gully"]
    with running("ringless_device", "replay", night, *station, "--await-bundle", log=folder / "gully.log") as replay:
        finish(replay, folder / "gully.log")
    marks = mark_night(study, sung, MIDNIGHT)
    print(f"{len(sung)} simulated calls, as the station reported them:", flush=True)
    print(*(f"  {what} {count}" for what, count in sorted(marks.items())), sep="\n")
    jobs = Jobs(study)
    census = jobs.start("census", CENSUS_FILES, "the demo", "All stations, all nights")
    while (census := jobs.get(census.name)).state == "running":
        time.sleep(0.5)
    if census.state != "done":
        raise RinglessError(f"the demo's census failed: {census.output.strip().splitlines()[-1:]}")
    males = sum(bird % 2 for bird in (*HEARD, *STRANGERS))
    print(f"A census of those calls, which {len(HEARD) + len(STRANGERS) - males} females and {males} males made:")
    print(*(f"  {line}" for line in census.output.splitlines() if "male: " in line), sep="\n", flush=True)
