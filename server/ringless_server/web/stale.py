"""A page acts on what it showed: a form carries the facts that it was drawn from, and is refused if they change."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, JsonValue

from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen

type Facts = Mapping[str, JsonValue]


OptionalDay = Annotated[date | None, BeforeValidator(lambda given: given or None)]
"""A form sends an empty date as empty text."""


class Stale(RinglessError):
    """The page is then drawn again."""


class Body(Frozen):
    """What a POST carries. FastAPI wants its models built at once."""

    model_config = ConfigDict(defer_build=False)


class FromPage(Body):
    """`shown` holds the facts that the sender relies on. A program that leaves it out acts on the study as it is."""

    shown: dict[str, JsonValue] = {}

    def edits_among[Value](self, fields: Mapping[str, Value]) -> dict[str, Value]:
        """A field that was left as the page showed it is no edit, and must not undo someone else's."""
        return {
            name: value
            for name, value in fields.items()
            if name not in self.shown or as_text(value) != as_text(self.shown[name])
        }

    def shown_of(self, *names: str) -> Facts:
        return {name: self.shown[name] for name in names if name in self.shown}


def as_text(value: object) -> str:
    return "" if value is None else str(value)


def as_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(as_words, value)) or "none"
    return "none" if value in (None, "") else str(value)


def refuse_if_stale(shown: Facts, now: Facts) -> None:
    differences = [
        f"{name.replace('_', ' ')}: was {as_words(old)}, is now {as_words(now.get(name))}"
        for name, old in shown.items()
        if old != now.get(name)
    ]
    if differences:
        raise Stale(f"this has changed since the page was drawn ({'; '.join(differences)}). Check it and try again.")
