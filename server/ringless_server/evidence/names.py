"""One name for each bird, whichever tags it has worn and whatever it was called before a merge."""

from sqlalchemy import Connection, select

from ringless_server.db import schema
from ringless_shared.errors import RinglessError


class Names:
    """Records keep the tag or name that they were made with, and go through this when they are read."""

    def __init__(self, connection: Connection) -> None:
        steps: dict[str, str] = dict(connection.execute(select(schema.aliases)).all())
        self.aliases: dict[str, str] = {}
        for name in steps:
            path = [name]
            while path[-1] in steps:
                if steps[path[-1]] in path:
                    raise RinglessError(f"{name} and {steps[name]} would each be a name for the other")
                path.append(steps[path[-1]])
            self.aliases[name] = path[-1]

    def __call__(self, name: str) -> str:
        return self.aliases.get(name, name)

    def spellings(self, individual: str) -> list[str]:
        return [individual, *(name for name, own in self.aliases.items() if own == individual)]
