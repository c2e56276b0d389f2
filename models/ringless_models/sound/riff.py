"""The chunks of a WAV file, in which recorders keep their notes."""

import struct
from pathlib import Path
from typing import NamedTuple

_MOST_CHUNKS, _LONGEST_NOTE = 200, 1 << 16
_PADDING = 1024
"""So many bytes after the last chunk may be padding or a tag. More than that is sound."""


class Riff(NamedTuple):
    """`notes` are the small chunks, by name. A file `outruns_header` if its sound goes on past its stated length."""

    notes: dict[bytes, bytes]
    outruns_header: bool


def read_riff(path: Path) -> Riff:
    """Another kind of file has no notes."""
    notes, last, end = dict[bytes, bytes](), b"", path.stat().st_size
    with path.open("rb") as file:
        start = file.read(12)
        if (start[:4], start[8:]) != (b"RIFF", b"WAVE"):
            return Riff({}, False)
        for _ in range(_MOST_CHUNKS):
            if len(header := file.read(8)) < 8:
                break
            name, size = struct.unpack("<4sI", header)
            if name != b"data" and not (name.replace(b" ", b"").isalnum() and size <= end - file.tell()):
                return Riff(notes, last == b"data" and end - file.tell() > _PADDING)
            last, following = name, file.tell() + size
            if name != b"data" and size <= _LONGEST_NOTE:
                notes[name] = file.read(size)
            file.seek(following)
            # An odd chunk should be followed by a zero, which some recorders leave out.
            if size % 2 and file.read(1) != b"\0":
                file.seek(following)
    return Riff(notes, False)
