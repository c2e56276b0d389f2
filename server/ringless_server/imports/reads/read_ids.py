"""Ids under which the same line is the same read in any download, whatever zone it is taken to be in."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, bindparam, select

from ringless_server.db import schema

_IDS_IN_A_QUERY = 5000


def ranks(*keys: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows have the same keys."""
    order, place = np.lexsort(keys), np.arange(len(keys[0]))
    begins = np.ones(len(place), bool)
    begins[1:] = np.any([np.diff(key[order]) != 0 for key in keys], 0)
    found = np.empty_like(place)
    found[order] = place - np.maximum.accumulate(np.where(begins, place, 0))
    return found


def station_mark(station: str) -> str:
    return hashlib.sha256(station.casefold().encode()).hexdigest()[:10]


def line_marks(wall: np.ndarray, offset: np.ndarray, tags: pa.DictionaryArray) -> pa.Array:
    """An id without its station: the time that the line shows, its tag, and a number that keeps repeats apart.

    A time that states its `offset` from UTC counts by its UTC.
    """
    zoned = ~np.isnan(offset)
    milliseconds = np.rint(1000 * (wall - np.nan_to_num(offset))).astype(np.int64)
    repeats = pa.array(ranks(milliseconds, tags.indices.to_numpy(), zoned)).cast(pa.string())
    if zoned.any():
        repeats = pc.if_else(zoned, pc.binary_join_element_wise(repeats, "z", ""), repeats)
    return pc.binary_join_element_wise(pa.array(milliseconds).cast(pa.string()), tags.dictionary_decode(), repeats, "-")


def read_ids(station: str, marks: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(station_mark(station), marks, "-")


def stored_reads(connection: Connection, ids: Sequence[str]) -> Iterator[tuple[str, float, bool]]:
    """The id, the time and whether the clock is believed, for each of these that the study has."""
    reads = schema.reads.c
    query = select(reads.id, reads.utc, reads.synchronised).where(reads.id.in_(bindparam("ids", expanding=True)))
    for batch in batched(ids, _IDS_IN_A_QUERY, strict=False):
        yield from connection.execute(query, {"ids": batch})
