"""The birds in a day's pictures, with their boxes. A person's boxes overrule the model's."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.evidence.day import Day
from ringless_server.evidence.names import Identity
from ringless_server.evidence.observations import Picture
from ringless_server.evidence.visits import believed


class BoxedBird(NamedTuple):
    """`box` is None for a picture that is cropped to its bird. `bundle` is the one that found it, if a model did."""

    box: list[float] | None
    polygons: list[list[float]]
    bundle: str | None
    who: Identity | None


def boxed_birds(day: Day, follow_visits: bool = True) -> Iterator[tuple[Picture, list[BoxedBird]]]:
    """Each picture whose birds are known. Without `follow_visits`, a tag speaks only for pictures that it labels."""
    outlines = schema.outlines.c
    query = select(outlines.picture, outlines.birds).join(schema.pictures)
    drawn = dict(day.connection.execute(query.where(day.holds(schema.pictures), outlines.source == "person")).all())

    def who_is(picture: Picture, guess: str | None) -> Identity | None:
        if follow_visits:
            return day.shown_in(picture, guess)
        return day.known_in(picture) or believed(day.sources, day.identify(guess, "model") if guess else None)

    for picture in (picture for picture in day.pictures if picture.arrived):
        if (birds := drawn.get(picture.id)) is not None:
            who = who_is(picture, None) if len(birds) == 1 else None
            yield picture, [BoxedBird(bird["box"], bird.get("polygons", []), None, who) for bird in birds]
        elif picture.birds is not None:
            guesses = [
                (bird["box"], bird["verdict"]["individual"] if bird["verdict"] else None) for bird in picture.birds
            ]
            yield picture, [BoxedBird(box, [], picture.bundle, who_is(picture, guess)) for box, guess in guesses]
        elif picture.cropped and (who := day.known_in(picture)):
            yield picture, [BoxedBird(None, [], None, who)]
