"""The import and export commands, described for the pages, so that both always offer the same choices."""

from datetime import datetime
from pathlib import Path
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from ringless_server.cli import data, exports
from ringless_server.web.command_forms import CommandForm, CommandForms, Option


def _without_none(hint: object) -> object:
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return next(member for member in members if member is not NoneType)


def _choices(hint: object) -> list[str]:
    return list(get_args(hint)) if get_origin(hint) is Literal else []


def _option(option: TyperOption, hint: object) -> Option:
    return Option(
        name=option.opts[0].removeprefix("--"),
        help=(option.help or "").replace("; may be repeated", ""),
        kind="flag" if hint is bool else "date" if hint is datetime else "repeated" if option.multiple else "text",
        choices=_choices(hint),
    )


def _form(command: TyperCommand) -> CommandForm:
    """Options that name a file are left out: a page chooses where things are read and written."""
    hints = {name: _without_none(hint) for name, hint in get_type_hints(command.callback).items() if name != "return"}
    argument = next(parameter for parameter in command.params if isinstance(parameter, TyperArgument))
    options = [option for option in command.params if isinstance(option, TyperOption) and not option.hidden]
    return CommandForm(
        help=command.help or "",
        takes=argument.help or "",
        choices=_choices(hints[str(argument.name)]),
        several=argument.nargs == -1,
        options=[_option(option, hint) for option in options if (hint := hints[str(option.name)]) is not Path],
    )


def _commands(group: object) -> dict[str, object]:
    assert isinstance(group, TyperGroup)
    return dict(group.commands)


def command_forms() -> CommandForms:
    imports = _commands(_commands(typer.main.get_command(data.app))["import"])
    commands = {f"import {name}": command for name, command in imports.items()}
    commands["export"] = _commands(typer.main.get_command(exports.app))["export"]
    return {words: _form(command) for words, command in commands.items() if isinstance(command, TyperCommand)}
