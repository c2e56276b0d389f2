"""The people who may log in, and their sessions. Passwords are made here, and are too long to guess."""

import hmac
import re
import secrets
import time
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select

from ringless_server.db.schema import sessions, users
from ringless_server.db.store import put
from ringless_server.fleet.credentials import digest
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError

Role = Literal["manager", "reviewer"]
"""A manager may do everything. A reviewer sees the pages, answers questions, and undoes their own answers."""

SESSION_SECONDS = 30 * 86_400


class User(NamedTuple):
    name: str
    role: Role


def all_users(study: Study) -> list[User]:
    with study.store.connect() as connection:
        return [User(*row) for row in connection.execute(select(*users.c["name", "role"]).order_by(users.c.name))]


def _end_sessions(connection: Connection, name: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.name == name))


def add_user(study: Study, name: str, role: Role | None = None) -> str:
    """Returns a new password, which replaces any that they had. With no `role` they keep theirs, or are a manager."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,59}", name):
        raise RinglessError("a user's name is up to 60 letters, digits and . _ @ -")
    name, password = name.lower(), "-".join(secrets.token_hex(3) for _ in range(4))
    with study.store.begin() as connection:
        role = role or connection.scalar(select(users.c.role).where(users.c.name == name)) or "manager"
        put(connection, users, {"name": name, "password_sha256": digest(password), "role": role})
        _end_sessions(connection, name)
    return password


def set_role(study: Study, name: str, role: Role) -> None:
    with study.store.begin() as connection:
        if not connection.execute(users.update().where(users.c.name == name.lower()).values(role=role)).rowcount:
            raise RinglessError(f"there is no user {name}")


def remove_user(study: Study, name: str) -> None:
    with study.store.begin() as connection:
        if not connection.execute(users.delete().where(users.c.name == name.lower())).rowcount:
            raise RinglessError(f"there is no user {name}")
        _end_sessions(connection, name.lower())


def user_with_password(study: Study, name: str, password: str) -> User | None:
    if not (name.isprintable() and password.isprintable()):
        return None
    with study.store.connect() as connection:
        row = connection.execute(select(users).where(users.c.name == name.lower())).first()
    matches = hmac.compare_digest(row.password_sha256 if row else "", digest(password))
    return User(row.name, row.role) if row and matches else None


def start_session(study: Study, user: User) -> str:
    """Returns its token. The store keeps only the digest."""
    token, now = secrets.token_urlsafe(32), time.time()
    with study.store.begin() as connection:
        connection.execute(sessions.delete().where(sessions.c.expires < now))
        put(connection, sessions, {"token_sha256": digest(token), "name": user.name, "expires": now + SESSION_SECONDS})
    return token


def user_of_session(study: Study, token: str) -> User | None:
    query = select(*users.c["name", "role"]).join(sessions, sessions.c.name == users.c.name)
    query = query.where(sessions.c.token_sha256 == digest(token), sessions.c.expires > time.time())
    with study.store.connect() as connection:
        row = connection.execute(query).first()
    return User(*row) if row else None


def end_session(study: Study, token: str) -> None:
    with study.store.begin() as connection:
        connection.execute(sessions.delete().where(sessions.c.token_sha256 == digest(token)))
