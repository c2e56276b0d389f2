"""The lines of R that read an export rightly. Left to guess, R takes tags and capture histories for numbers."""

import json
from collections.abc import Sequence
from pathlib import Path


def r_text(text: str | Path) -> str:
    return json.dumps(text.as_posix() if isinstance(text, Path) else text, ensure_ascii=False)


def read_csv(path: Path, classes: Sequence[str]) -> str:
    listed = ", ".join(map(r_text, classes))
    return f'read.csv({r_text(path)}, colClasses = c({listed}), na.strings = "", encoding = "UTF-8")'


def in_r(*lines: str) -> str:
    return "In R: " + "; ".join(lines)
