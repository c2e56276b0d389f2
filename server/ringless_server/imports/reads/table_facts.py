"""What a table of reads says besides: birds' sex and species, and where its loggers stand."""

from collections import defaultdict

from sqlalchemy import select

from ringless_server.curation.birds import describe
from ringless_server.curation.stations import place_station
from ringless_server.db import schema
from ringless_server.imports.account import some_of
from ringless_server.imports.reads.parsed_log import ParsedLog
from ringless_server.imports.ringing_list import sex_named
from ringless_server.imports.run import ImportRun
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import is_blank
from ringless_shared.io.tables import read_number


def _values(log: ParsedLog, *columns: str) -> dict[str, set[tuple[str, ...]]]:
    """For each tag or station, as the study spells it, the different values that the other columns have."""
    names = log.tags if columns[0] == "tag" else dict(zip(log.spool.texts["station"], log.stations, strict=True))
    found = defaultdict(set)
    for text, *values in log.spool.facts.get(columns, ()):
        if text in names and not any(map(is_blank, values)):
            found[names[text]].add(tuple(values))
    return found


def take_particulars(run: ImportRun, log: ParsedLog) -> None:
    """Where the study lacks them, and the table is of one mind."""
    sexes = {tag: {sex_named(text) for (text,) in own} - {None} for tag, own in _values(log, "tag", "sex").items()}
    species = {tag: {text for (text,) in own} for tag, own in _values(log, "tag", "species").items()}
    if not (sexes or species):
        return
    with run.step() as change:
        for field, by_tag in (("sex", sexes), ("species", species)):
            for tag, values in by_tag.items():
                undated = not change.names.periods.get(tag) and tag not in change.names.test_tags
                if len(values) == 1 and undated and not getattr(change.names.particulars(tag), field):
                    describe(change, tag, {field: values.pop()})
    if change.edits:
        run.account.notes.append(f"Took birds' sex and species from {log.path.name}.")


def take_positions(run: ImportRun, log: ParsedLog) -> None:
    """For stations that have none yet."""
    notes, positions = run.account.notes, _values(log, "station", "latitude", "longitude")
    if several := [station for station, sites in _values(log, "station", "site").items() if len(sites) > 1]:
        notes.append(
            f"{log.path} has {some_of(several)} at more than one site, and each is still one station. If it was moved, "
            "`ringless import stations` dates its sites. If these are different loggers, undo this and name them apart."
        )
    if not positions:
        return
    with run.step() as change:
        for station in sorted(set(positions) - set(change.connection.scalars(select(schema.places.c.name)))):
            try:
                numbers = {tuple(read_number(text, "its position") for text in own) for own in positions[station]}
                if len(numbers) > 1:
                    raise RinglessError("the table gives it several. `ringless import stations` takes dated ones")
                latitude, longitude = numbers.pop()
                place_station(change, station, latitude, longitude)
            except RinglessError as error:
                notes.append(f"Took no position for {station}: {error}")
