"""The birds and stations that a study has, so that an import spells them as the study does."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from sqlalchemy import Connection, select

from ringless_server.db import schema
from ringless_server.evidence.names import Names, folded
from ringless_shared.errors import RinglessError
from ringless_shared.records import NOT_OURS


def bird_names(connection: Connection) -> set[str]:
    """Those of listed and labelled birds, and the names that they had before."""
    names, tables = Names(connection), (schema.labels, schema.call_labels, schema.nests)
    labelled = {name for table in tables for name in connection.scalars(select(table.c.individual).distinct())}
    return (labelled | names.listed() | set(names.links)) - {NOT_OURS}


def bird_spellings(given: Counter[str | None], known: Iterable[str]) -> dict[str | None, str]:
    """`Blue` and `blue` are one bird, under the study's spelling or else the commonest."""
    names = [name for name, _ in given.most_common() if name]
    every = [*sorted(known), *names]
    spelling = {folded(name): name for name in reversed(every)}
    padded = {name.lstrip("0"): name for name in every if name.isdigit() and len(name) in (10, 15)}
    for name in names:
        if name.isdigit() and padded.get(name, name) != name:
            raise RinglessError(
                f"{name} looks like tag {padded[name]} without its leading zeros. Save that column as text."
            )
    return {name: spelling[folded(name)] for name in names}


def station_spellings(connection: Connection) -> dict[str, str]:
    """By their folded names."""
    columns = (schema.days.c.station, schema.effort.c.station, schema.places.c.name, schema.stations.c.name)
    return {folded(name): name for column in columns for name in connection.scalars(select(column).distinct()) if name}


def station_named(text: str, spellings: dict[str, str]) -> str:
    """In the study's spelling, and without control characters, which a terminal would obey. A new one is added."""
    name = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFC", text)).split())[:200]
    return spellings.setdefault(folded(name), name)
