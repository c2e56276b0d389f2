"""The boxes that people have saved, to look at again and to correct."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Select, select

from ringless_server.curation.review import outline
from ringless_server.db import schema
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_server.web.stale import FromPage, refuse_if_stale
from ringless_shared.errors import RinglessError
from ringless_shared.records import Box, Id

router = APIRouter(tags=["review"])

_A_PAGE = 24
_outlines, _pictures = schema.outlines.c, schema.pictures.c
_SAVED = (
    select(*_pictures["id", "station", "utc"], _outlines.birds)
    .join(schema.outlines)
    .where(_outlines.source == "person", _pictures.arrived.is_not(None))
)


class Outlined(BaseModel):
    id: str
    station: str | None
    utc: float | None
    boxes: list[Box]

    @property
    def in_words(self) -> str:
        return "; ".join(" ".join(str(round(edge)) for edge in box) for box in self.boxes)


class Boxes(BaseModel):
    pictures: list[Outlined]
    page: int
    more: bool


class NewBoxes(FromPage):
    boxes: list[Box] = Field(max_length=100)


def _saved(connection: Connection, query: Select) -> list[Outlined]:
    return [
        Outlined(**row._asdict(), boxes=[bird["box"] for bird in row.birds if bird.get("sure", True)])
        for row in connection.execute(query)
    ]


def _saved_in(connection: Connection, key: str) -> Outlined:
    if not (found := _saved(connection, _SAVED.where(_pictures.id == key))):
        raise RinglessError("nobody has saved boxes for that picture, or they have been undone")
    return found[0]


@page(router, "boxes")
def boxes(dashboard: TheDashboard, page: Annotated[int, Query(ge=1, le=10**6)] = 1) -> Boxes:
    """The pictures in which a person has drawn boxes, the latest first."""
    query = _SAVED.order_by(_pictures.utc.desc().nulls_last(), _pictures.id).offset((page - 1) * _A_PAGE)
    with dashboard.study.store.connect() as connection:
        found = _saved(connection, query.limit(_A_PAGE + 1))
    return Boxes(pictures=found[:_A_PAGE], page=page, more=len(found) > _A_PAGE)


@page(router, "picture")
def picture(dashboard: TheDashboard, id: Id) -> Outlined:
    """One picture's saved boxes."""
    with dashboard.study.store.connect() as connection:
        return _saved_in(connection, id)


@router.post("/api/pictures/{key}/boxes")
def save(key: Id, given: NewBoxes, dashboard: TheDashboard, author: Author) -> Done:
    """Correct a picture's saved boxes."""
    with dashboard.changing(author, wait=False) as change:
        refuse_if_stale(given.shown, {"boxes": _saved_in(change.connection, key).in_words})
        outline(dashboard.study, change, key, given.boxes)
        change.text = "Corrected the boxes in a picture"
    return Done(text=change.text if change.number else "Nothing needed changing", change=change.number)
