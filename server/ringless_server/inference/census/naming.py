"""Naming a bird that a census found, which labels its calls."""

import tempfile
from collections import defaultdict
from pathlib import Path

from sqlalchemy import select

from ringless_models.sound.files import excerpts
from ringless_server.curation.birds import label
from ringless_server.curation.changes import changing
from ringless_server.db import schema
from ringless_server.imports.calls import call_facts
from ringless_server.imports.media import day_and_time
from ringless_server.imports.sound_files import measure, take_sound
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.media_lists import Listed, kind_name
from ringless_shared.io.tables import read_number, read_table
from ringless_shared.records import ANY_CALL


def _file(text: str, table: Path) -> Path:
    """As given to the census, which may have run here or in the table's folder."""
    for file in (base / name for name in (text, text.removeprefix("'")) for base in (Path(), table.parent)):
        if file.is_file():
            return file
    raise RinglessError(f"{text} does not exist. Run this where the census ran.")


def name_cluster(study: Study, table: Path, number: int, individual: str, author: str | None = None) -> int:
    """From the census's CSV, so that a person can first take out the rows that are another bird's.

    A call that the study does not hold yet is cut from its recording. Returns how many calls were labelled.
    """
    calls = defaultdict(list)
    for line, row in read_table(table, ["file", "cluster", "start", "end", "kind"]):
        place = f"{table}, line {line}"
        if row["cluster"] and read_number(row["cluster"], place) == number and row.get("note") != "repeat":
            span = read_number(row["start"], place), read_number(row["end"], place)
            calls[_file(row["file"], table)].append((span, kind_name(row["kind"], place)))
    if not calls:
        raise RinglessError(f"{table} has no bird {number}")
    sounds, labels, keys = schema.sounds, schema.call_labels, []
    with study.store.connect() as connection, tempfile.TemporaryDirectory() as folder:
        held = dict(connection.execute(select(sounds.c.sha256, sounds.c.id).where(sounds.c.purpose == "call")).all())
        for file, own in calls.items():
            if key := held.get(durable.sha256(file)):
                keys.append(key)
                continue
            facts = call_facts(study.zone, Listed(file, None, None, False))
            spans = [span for span, _ in own]
            for (span, kind), clip in zip(own, excerpts(file, spans, max(b - a for a, b in spans) / 3), strict=True):
                cut = Path(folder, f"{file.stem[:100]}.flac")
                cut.write_bytes(clip.encoded())
                moment = facts["utc"] and study.local(facts["utc"] + span[0] - clip.start)
                about = facts | day_and_time(study.zone, moment, True) | {"start": clip.start, "end": clip.end}
                about["kind"] = None if kind == ANY_CALL else kind
                keys.append(take_sound(study, connection, measure(study, "call", cut), individual, **about)[0]["id"])
        others = select(labels.c.individual).where(labels.c.call.in_(keys), labels.c.source != "person")
        if other := connection.scalar(others.where(labels.c.individual != individual)):
            raise RinglessError(f"some of bird {number}'s calls were imported as {other}. Take their rows out first.")
    with changing(study, author) as change:
        label(change, labels, keys, individual)
        change.text = f"Named {len(keys)} calls from a census {individual}"
    return len(keys)
