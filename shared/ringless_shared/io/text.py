"""Users' text files, decoded strictly: a garbled letter could make one name of two."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ringless_shared.errors import RinglessError

MAX_TEXT_BYTES = 500_000_000
UTF_8 = "utf-8"


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
        name = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise RinglessError(f"{encoding!r} is not an encoding. Usual ones are utf-8, cp1252 and utf-16.") from None
    return "utf-8-sig" if name == UTF_8 else name


def _first_bad_line(path: Path, codec: str) -> int:
    number = 1
    with path.open(encoding=codec, errors="replace") as file:
        try:
            while (line := file.readline(1_000_000)) and "\ufffd" not in line:
                number += line.endswith("\n")
        except UnicodeError:  # UTF-16 with no byte order mark
            pass
    return number


def not_text_error(path: Path, line: int, encoding: str) -> RinglessError:
    return RinglessError(
        f"{path}, line {line}: this is not {encoding.upper()} text. Save it as UTF-8 (in Excel: CSV UTF-8), or import "
        "it with --encoding: cp1252 for Windows, utf-16 for Excel's Unicode Text, latin-1 for a damaged log."
    )


@contextmanager
def open_text(path: Path, encoding: str = UTF_8) -> Iterator[TextIO]:
    """Every kind of line end reads as a newline."""
    if not path.is_file():
        raise RinglessError(f"{path} does not exist")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise RinglessError(f"{path} is larger than {MAX_TEXT_BYTES // 10**6} MB. Split it.")
    codec = _codec(encoding)
    try:
        with path.open(encoding=codec) as file:
            yield file
    except UnicodeError:
        raise not_text_error(path, _first_bad_line(path, codec), encoding) from None


def read_text(path: Path, encoding: str = UTF_8) -> str:
    with open_text(path, encoding) as file:
        return file.read()
