"""Naming a bird that a census found, which labels its calls."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import select

from ringless_models.sound.files import excerpts
from ringless_server.curation.birds import bird_named
from ringless_server.curation.group_naming import Named, name_group
from ringless_server.db import schema
from ringless_server.evidence.names import Names
from ringless_server.imports.calls import call_facts
from ringless_server.imports.media import day_and_time
from ringless_server.imports.run import ImportOptions, ImportRun, importing
from ringless_server.imports.sound_files import measure, take_sound
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.media_lists import Listed, kind_name
from ringless_shared.io.tables import read_number, read_table
from ringless_shared.records import ANY_CALL

type _Call = tuple[tuple[float, float], str | None]
"""Its start and end, and its kind."""


def _file(study: Study, text: str, table: Path) -> Path:
    """As given to the census, which may have run here or in the table's folder; or the study's own."""
    own = study.media / text.replace("\\", "/").rpartition("media/")[2]
    for file in (*(base / name for name in (text, text.removeprefix("'")) for base in (Path(), table.parent)), own):
        if file.is_file():
            return file
    raise RinglessError(f"{text} does not exist. Run this where the census ran.")


def _cut_calls(run: ImportRun, file: Path, calls: list[_Call], individual: str) -> Iterator[str]:
    """Yields their ids in the study."""
    study, spans = run.study, [span for span, _ in calls]
    facts, margin = (
        call_facts(study.zone, Listed(file, None, None, False)),
        max(end - start for start, end in spans) / 3,
    )
    with tempfile.TemporaryDirectory() as folder:
        for (span, kind), clip in zip(calls, excerpts(file, spans, margin), strict=True):
            cut = Path(folder, f"{file.stem[:100]}.flac")
            cut.write_bytes(clip.encoded())
            moment = study.local(facts["utc"] + span[0] - clip.start) if facts["utc"] else None
            sound, kind = measure(study, "call", cut), None if kind == ANY_CALL else kind
            when = day_and_time(study.zone, moment, True)
            end = clip.seconds if clip.end is None else clip.end
            take_sound(run, sound, individual, {**facts, **when, "start": clip.start, "end": end, "kind": kind})
            yield sound.key


def name_cluster(study: Study, table: Path, number: int, individual: str, author: str | None = None) -> Named:
    """From the census's CSV, so that a person can first take out the rows that are another bird's.

    A call that the study does not hold yet is cut from its recording.
    """
    calls = defaultdict(list)
    for line, row in read_table(table, ["file", "cluster", "start", "end", "kind"]):
        place = f"{table}, line {line}"
        if row["cluster"] and read_number(row["cluster"], place) == number and row.get("note") != "repeat":
            span = read_number(row["start"], place), read_number(row["end"], place)
            calls[_file(study, row["file"], table)].append((span, kind_name(row["kind"], place)))
    if not calls:
        raise RinglessError(f"{table} has no bird {number}")
    sounds, labels = schema.sounds, schema.call_labels
    with importing(study, "calls", [table], ImportOptions(author=author)) as run:
        connection, names = run.connection, Names(run.connection)
        ids = dict(connection.execute(select(sounds.c.sha256, sounds.c.id).where(sounds.c.purpose == "call")).all())
        held = {file: key for file in calls if (key := ids.get(durable.sha256(file)))}
        keys = list(held.values())
        imported = select(labels.c.individual).where(labels.c.call.in_(keys), labels.c.source != "person")
        if others := set(map(names, connection.scalars(imported))) - {names(individual)}:
            raise RinglessError(
                f"some of bird {number}'s calls were imported as {min(others)}. Take their rows out first."
            )
        keys += [key for file in calls if file not in held for key in _cut_calls(run, file, calls[file], individual)]
        with run.step() as change:
            named = name_group(change, labels, keys, bird := bird_named(change, individual))
            run.text = change.text = f"Named {named.labelled} calls from a census {bird}"
    return named
