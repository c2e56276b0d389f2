"""Logging in and out, and the page of users."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from ringless_server.curation.changes import note
from ringless_server.web import users as accounts
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.guard import LOGIN, session_cookie
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_server.web.stale import Body, FromPage, refuse_if_stale
from ringless_server.web.users import Role
from ringless_shared.errors import RinglessError

router = APIRouter(tags=["users"])

Typed = Annotated[str, Field(max_length=200)]


class Users(BaseModel):
    roles: dict[str, Role]


class Login(Body):
    name: Typed
    password: Typed


class NewUser(Body):
    name: Typed
    role: Role = "reviewer"


class NewRole(FromPage):
    role: Role


@router.post(LOGIN)
def log_in(given: Login, dashboard: TheDashboard, request: Request, response: Response) -> Done:
    """Start a session, which a cookie carries. A program may send HTTP Basic credentials with each request instead."""
    if (user := accounts.user_with_password(dashboard.study, given.name.strip(), given.password.strip())) is None:
        raise RinglessError("the name or the password is wrong")
    token, secure = accounts.start_session(dashboard.study, user), request.url.scheme == "https"
    response.set_cookie(session_cookie(dashboard.study), token, accounts.SESSION_SECONDS, secure=secure, httponly=True)
    return Done(text=f"Logged in as {user.name}")


@router.post("/api/logout")
def log_out(dashboard: TheDashboard, request: Request, response: Response) -> Done:
    """End this browser's session."""
    accounts.end_session(dashboard.study, request.cookies.get(cookie := session_cookie(dashboard.study), ""))
    response.delete_cookie(cookie)
    return Done(text="Logged out")


@page(router, "users")
def users(dashboard: TheDashboard, _: Author) -> Users:
    """Who may log in, and as what."""
    return Users(roles=dict(accounts.all_users(dashboard.study)))


def _check_other(dashboard: Dashboard, name: str, given: FromPage, author: str) -> None:
    """Nobody can shut themselves out here, so a manager always remains."""
    role = dict(accounts.all_users(dashboard.study)).get(name.lower())
    refuse_if_stale(given.shown, {"role": role})
    if role is None:
        raise RinglessError(f"there is no user {name}")
    if name.lower() == author and not dashboard.study.settings.web.is_local:
        raise RinglessError("ask another manager to change your own login")


def _password_of(name: str, password: str) -> Done:
    return Done(text=f"The password of {name.lower()} is {password} and it is not shown again.")


@router.post("/api/users")
def add(given: NewUser, dashboard: TheDashboard, author: Author) -> Done:
    """Add a user. The answer has their password."""
    with dashboard.acting:
        if given.name.lower() in dict(accounts.all_users(dashboard.study)):
            raise RinglessError(f"there is already a user {given.name.lower()}")
        password = accounts.add_user(dashboard.study, given.name, given.role)
    note(dashboard.study, author, f"Added {given.name.lower()} as a {given.role}")
    return _password_of(given.name, password)


@router.post("/api/users/{name}/password")
def new_password(name: str, given: FromPage, dashboard: TheDashboard, author: Author) -> Done:
    """Replace a user's password, which logs them out."""
    with dashboard.acting:
        _check_other(dashboard, name, given, author)
        password = accounts.add_user(dashboard.study, name)
    note(dashboard.study, author, f"Gave {name} a new password")
    return _password_of(name, password)


@router.post("/api/users/{name}/role")
def role(name: str, given: NewRole, dashboard: TheDashboard, author: Author) -> Done:
    """Make a user a manager or a reviewer."""
    with dashboard.acting:
        _check_other(dashboard, name, given, author)
        accounts.set_role(dashboard.study, name, given.role)
    note(dashboard.study, author, text := f"Made {name} a {given.role}")
    return Done(text=text)


@router.post("/api/users/{name}/remove")
def remove(name: str, given: FromPage, dashboard: TheDashboard, author: Author) -> Done:
    """Stop a user from logging in. What they did keeps their name."""
    with dashboard.acting:
        _check_other(dashboard, name, given, author)
        accounts.remove_user(dashboard.study, name)
    note(dashboard.study, author, text := f"Removed user {name}")
    return Done(text=text)
