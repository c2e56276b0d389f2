"""Nest-box visit counters' RT files, which have a row for each time that the beam was broken, with or without a tag.

`Hmsec` runs past 1000, so it is not a fraction of the second.
"""

from ringless_server.imports.loggers.formats import TableFormat

FORMATS = [
    TableFormat(name="a nest-box counter", columns={"tag": ("tagid_1",), "station": ("counterid",)}, marks=("hmsec",))
]
