"""One name for each bird, whichever tags it has worn and whatever it was called before a merge."""

from sqlalchemy import Connection, select

from ringless_server import schema


class Names:
    """Records keep the tag or name that they were made with, and go through this when they are read."""

    def __init__(self, connection: Connection) -> None:
        self.aliases = {row.name: row.individual for row in connection.execute(select(schema.aliases))}

    def __call__(self, name: str) -> str:
        return self.aliases.get(name, name)

    def spellings(self, individual: str) -> list[str]:
        return [individual, *(name for name, own in self.aliases.items() if own == individual)]
