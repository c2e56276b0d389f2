"""A table that may have been saved as a workbook."""

import csv
import io
import zipfile
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from ringless_shared.errors import RinglessError
from ringless_shared.io.text import read_text

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_MOST_BYTES = 100_000_000


def table_text(path: Path, encoding: str) -> tuple[str, list[str]]:
    """A workbook's first sheet, as CSV with every digit that its cells hold, and the names of its other sheets."""
    if path.suffix.lower() not in WORKBOOKS or not path.is_file():
        return read_text(path, encoding), []
    size, text = path.stat().st_size, io.StringIO()
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                size = sum(member.file_size for member in packed.infolist())
        if size > _MOST_BYTES:
            raise RinglessError(f"{path} holds more than {_MOST_BYTES // 10**6} MB. Save it as CSV.")
        book = CalamineWorkbook.from_path(path)
        rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise RinglessError(f"{path} is damaged or not a workbook ({error})") from None
    cells = ([int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue(), book.sheet_names[1:]
