"""Dorset ID's readers of Trovan tags. Each unit is a station."""

from ringless_server.imports.loggers.formats import TableFormat

FORMATS = [TableFormat(name="Dorset", columns={"station": ("unit_number", "unit")}, marks=("transponder_type",))]
