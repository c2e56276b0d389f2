"""Priority1's stored records: `yymmddhhmmss A TAG`."""

from ringless_server.imports.loggers.formats import Block, LineFormat


def _tidy(block: Block) -> None:
    block.rewrite("date", r"(..)(..)(..)", r"20\1-\2-\3")
    block.rewrite("clock", r"(..)(..)(..)", r"\1:\2:\3")


FORMATS = [
    LineFormat(name="a Priority1 logger", line=r"(?P<date>\d{6})(?P<clock>\d{6}) (?P<reader>[A-Z]) CODE", tidy=_tidy)
]
