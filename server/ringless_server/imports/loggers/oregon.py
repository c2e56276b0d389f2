"""Oregon RFID's readers, old and new. The new ones separate their columns by tabs, commas or spaces."""

import pyarrow as pa
import pyarrow.compute as pc

from ringless_server.imports.loggers.formats import Block, LineFormat, TableFormat


def _tidy(block: Block) -> None:
    if "record_type" in block.columns:
        detections = pc.is_in(pc.utf8_upper(block.columns["record_type"]), pa.array(["S", "I"]))
        block.drop(pc.invert(detections), "lines are events or notes")
    block.drop_matching("tag_type", "(?i)^.?P$", "reads are phantoms")


_COLUMNS = {"time": ("arr",), "station": ("scd",), "duration": ("dur",), "tag_type": ("tty",), "record_type": ("dty",)}

FORMATS = [
    TableFormat(name="Oregon RFID", columns=_COLUMNS, marks=("arr",), tidy=_tidy),
    LineFormat(name="Oregon RFID, old", line=r"D WHEN SPAN (?P<tag_type>\w+) CODE(?: (?P<reader>A\d))?", tidy=_tidy),
    LineFormat(name="Oregon RFID", line=r"[SI] WHEN [A-Z] SPAN (?P<tag_type>\w+) CODE", tidy=_tidy),
]
