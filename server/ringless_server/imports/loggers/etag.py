"""ETAG boards: a tag, an antenna and a time with the month first. An ISO tag's temperature follows the tag."""

from ringless_server.imports.loggers.formats import LineFormat

FORMATS = [LineFormat(name="ETAG", line=r"CODE (?:\d{3} )?(?P<reader>\d) WHEN", order="mdy", complete=True)]
