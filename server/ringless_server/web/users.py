"""The people who may log in. Their passwords are made here, and are too long to guess."""

import hmac
import re
import secrets

from sqlalchemy import select

from ringless_server.db.schema import users
from ringless_server.db.store import put
from ringless_server.fleet.credentials import digest
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError


def add_user(study: Study, name: str) -> str:
    """Returns a new password, which replaces any that they had."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,59}", name):
        raise RinglessError("a user's name is up to 60 letters, digits and . _ @ -")
    password = "-".join(secrets.token_hex(3) for _ in range(4))
    with study.store.begin() as connection:
        put(connection, users, {"name": name.lower(), "password_sha256": digest(password)})
    return password


def remove_user(study: Study, name: str) -> None:
    with study.store.begin() as connection:
        if not connection.execute(users.delete().where(users.c.name == name.lower())).rowcount:
            raise RinglessError(f"there is no user {name}")


def may_log_in(study: Study, name: str, password: str) -> bool:
    if not name.isprintable():
        return False
    with study.store.connect() as connection:
        expected = connection.scalar(select(users.c.password_sha256).where(users.c.name == name.lower()))
    return hmac.compare_digest(expected or "", digest(password))
