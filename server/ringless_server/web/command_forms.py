"""The options of the import and export commands, as the pages offer them. The pages run those very commands."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ringless_shared.errors import RinglessError

_Typed = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]
type Chosen = dict[str, bool | _Typed | list[_Typed]]
"""Values by options' names, which have no dashes in front. A repeated option takes a list, or a line for each value."""


class Option(BaseModel):
    name: str
    help: str
    kind: Literal["flag", "text", "date", "repeated"]
    choices: list[str]


class CommandForm(BaseModel):
    """`takes` describes its argument, which is one of `choices` if it has any, and may be `several` paths."""

    help: str
    takes: str
    choices: list[str]
    several: bool
    options: list[Option]

    def arguments(self, chosen: Chosen) -> list[str]:
        """A value is joined to its option's name, so that it can never be read as another option."""
        offered, arguments = {option.name: option for option in self.options}, []
        for name, value in chosen.items():
            if (option := offered.get(name)) is None:
                raise RinglessError(f"there is no option {name}. There are {', '.join(offered)}.")
            if option.kind == "flag":
                arguments += [f"--{name}"] if value in (True, "true") else []
            else:
                texts = value if isinstance(value, list) else str(value).splitlines()
                arguments += [f"--{name}={text.strip()}" for text in texts if text.strip()]
        return arguments


type CommandForms = Mapping[str, CommandForm]
"""By the command's words, such as `import reads`."""
