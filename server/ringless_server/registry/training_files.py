"""The files that a model and its ancestors have learnt from or been tested on. The lists stay on the server."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable

Use = Literal["training", "validation", "enrolment"]
"""Validation files join the gallery that ships, and not the held-back one. Enrolment joins both."""

SUFFIX = ".seen.json"


class TrainingFile(NamedTuple):
    """`day` is a day number, counted from 1 January of the year 1, or 0. For a call, it is that of the evening."""

    file: str
    individual: str | None
    day: int
    use: Use


_LIST = TypeAdapter(list[TrainingFile])


def file_in(study: Study, path: Path) -> str:
    return path.relative_to(study.folder).as_posix()


def write_training_files(folder: Path, part: str, files: Iterable[TrainingFile]) -> None:
    durable.write(folder / f"{part}{SUFFIX}", _LIST.dump_json(list(files)).replace(b"],[", b"],\n["))


def read_training_files(folder: Path, part: str) -> list[TrainingFile] | None:
    try:
        return _LIST.validate_json((folder / f"{part}{SUFFIX}").read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise RinglessError(f"{folder / part}{SUFFIX} is damaged") from None
