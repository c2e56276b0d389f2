"""Finding records in a journal that SQLite can no longer read. Each lies there as one piece of JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ringless_shared.records import RECORD, Record

JOURNAL = "journal.sqlite"
SALVAGED = "salvaged"
"""A file of this name lies beside a damaged journal once its records have been brought into the new one."""

_START = re.compile(rb'\{"kind":"[a-z]+","id":"')
_BLOCK, _LONGEST = 1 << 20, 4096
_DECODER = json.JSONDecoder()


def recover_records(folder: Path) -> Iterator[Record]:
    """Some come more than once."""
    for path in (folder / JOURNAL, folder / f"{JOURNAL}-wal"):
        if not path.exists():
            continue
        with path.open("rb") as file:
            for start in range(0, path.stat().st_size, _BLOCK):
                file.seek(start)
                block = file.read(_BLOCK + _LONGEST)
                for match in _START.finditer(block):
                    text = block[match.start() : match.start() + _LONGEST].decode(errors="surrogateescape")
                    with suppress(ValueError, RecursionError):
                        yield RECORD.validate_json(text[: _DECODER.raw_decode(text)[1]].encode())
