"""The smart nest box of Loës, Skripsky and Kempenaers: `20230510-061500.350 Transponder: TAG` among its events."""

from ringless_server.imports.loggers.formats import Block, LineFormat


def _tidy(block: Block) -> None:
    block.rewrite("date", r"(....)(..)(..)", r"\1-\2-\3")
    block.rewrite("clock", r"^(..)(..)(..)", r"\1:\2:\3")


_LINE = r"(?P<date>\d{8})-(?P<clock>\d{6}(?:\.\d+)?) Transponder:\s*CODE"

FORMATS = [LineFormat(name="a smart nest box", line=_LINE, tidy=_tidy)]
