"""The feeder loggers of Bridge and Bonter, whose files feedr reads: `0620000514 01/28/16 12:34:25`."""

from ringless_server.imports.loggers.formats import LineFormat

FORMATS = [LineFormat(name="a feeder logger", line="CODE WHEN", complete=True)]
