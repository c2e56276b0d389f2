"""A table that is written as it is made: as CSV, as Parquet, or into a data frame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from ringless_shared.io import durable
from ringless_shared.io.tables import write_table

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_AT_ONCE = 50_000


@dataclass(frozen=True)
class ExportTable:
    """`columns` gives each one's type. A `datetime` column's rows hold UTC seconds."""

    columns: dict[str, type]
    rows: Iterable[Sequence[Any]]
    zone: ZoneInfo

    def to_csv(self, path: Path) -> int:
        times = [place for place, kind in enumerate(self.columns.values()) if kind is datetime]

        def written(row: Sequence[Any]) -> list[Any]:
            cells = list(row)
            for place in times:
                if cells[place] is not None:
                    cells[place] = datetime.fromtimestamp(cells[place], self.zone).isoformat(timespec="milliseconds")
            return cells

        return write_table(path, list(self.columns), map(written, self.rows))

    def _schema(self) -> "pa.Schema":
        import pyarrow as pa

        types = {
            str: pa.string(),
            float: pa.float64(),
            int: pa.int64(),
            bool: pa.bool_(),
            datetime: pa.timestamp("ms", self.zone.key),
        }
        return pa.schema({name: types[kind] for name, kind in self.columns.items()})

    def _batches(self) -> "Iterator[pa.RecordBatch]":
        import pyarrow as pa

        rows, schema = iter(self.rows), self._schema()
        while some := list(islice(rows, _AT_ONCE)):
            columns = [
                [None if one is None else round(1000 * one) for one in cells] if kind is datetime else cells
                for cells, kind in zip(zip(*some, strict=True), self.columns.values(), strict=True)
            ]
            yield pa.record_batch(
                [pa.array(cells, own.type) for cells, own in zip(columns, schema, strict=True)], schema=schema
            )

    def to_parquet(self, path: Path) -> int:
        import pyarrow.parquet

        count = 0
        with durable.drafting(path) as file, pyarrow.parquet.ParquetWriter(file, self._schema()) as writer:
            for batch in self._batches():
                writer.write_batch(batch)
                count += len(batch)
        return count

    def to_frame(self) -> "pd.DataFrame":
        import pyarrow as pa

        return pa.Table.from_batches(self._batches(), self._schema()).to_pandas()
