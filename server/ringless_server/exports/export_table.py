"""A table that is written as its rows come: as CSV, as Parquet, or into a data frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import batched
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Annotated, Union, get_args, get_origin, get_type_hints
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet

from ringless_shared.io import results
from ringless_shared.io.tables import write_table

if TYPE_CHECKING:
    import pandas as pd

Time = Annotated[float, datetime]
"""UTC seconds, which are written as a time in the study's zone."""

_AT_ONCE = 50_000
_R_CLASSES = {str: "character", datetime: "character", float: "numeric", int: "integer", bool: "logical"}


def _kind(hint: object) -> type:
    if get_origin(hint) in (Union, type(int | None)):
        return _kind(next(option for option in get_args(hint) if option is not NoneType))
    return datetime if hint == Time else next((kind for kind in (float, int, bool) if hint is kind), str)


@dataclass(frozen=True)
class ExportTable[Row: tuple[object, ...]]:
    """The fields of `row_type`, a named tuple, are its columns."""

    row_type: type[Row]
    rows: Iterable[Row]
    zone: ZoneInfo

    @cached_property
    def columns(self) -> dict[str, type]:
        return {name: _kind(hint) for name, hint in get_type_hints(self.row_type, include_extras=True).items()}

    @property
    def r_classes(self) -> list[str]:
        return [_R_CLASSES[kind] for kind in self.columns.values()]

    def to_csv(self, path: Path) -> int:
        times = [place for place, kind in enumerate(self.columns.values()) if kind is datetime]

        def written(row: Row) -> list[object]:
            cells = list[object](row)
            for place in times:
                if isinstance(utc := cells[place], float | int):
                    cells[place] = datetime.fromtimestamp(round(utc, 3), self.zone).isoformat(timespec="milliseconds")
            return cells

        return write_table(path, list(self.columns), map(written, self.rows))

    def _schema(self) -> pa.Schema:
        plain = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}
        types = plain | {datetime: pa.timestamp("ms", self.zone.key)}
        return pa.schema({name: types[kind] for name, kind in self.columns.items()})

    def _batches(self) -> Iterator[pa.RecordBatch]:
        schema = self._schema()
        for rows in batched(self.rows, _AT_ONCE, strict=False):
            columns = [
                [None if utc is None else round(1000 * utc) for utc in cells] if kind is datetime else cells
                for cells, kind in zip(zip(*rows, strict=True), self.columns.values(), strict=True)
            ]
            arrays = [pa.array(cells, field.type) for cells, field in zip(columns, schema, strict=True)]
            yield pa.record_batch(arrays, schema=schema)

    def to_parquet(self, path: Path) -> int:
        count = 0
        with results.writing(path) as file, pyarrow.parquet.ParquetWriter(file, self._schema()) as writer:
            for batch in self._batches():
                writer.write_batch(batch)
                count += len(batch)
        return count

    def to_frame(self) -> "pd.DataFrame":
        return pa.Table.from_batches(self._batches(), self._schema()).to_pandas()
