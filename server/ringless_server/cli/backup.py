"""Commands that keep a study safe."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from ringless_server.cli import panels
from ringless_server.cli.options import StudyFolder, command_group, open_study, study_folder
from ringless_shared.errors import RinglessError

app = command_group()
user = command_group("Say who may log in, when the pages listen beyond this machine.")
app.add_typer(user, name="user", rich_help_panel=panels.SERVER)

_SHOWN = 20


def _fail_on(problems: list[str], what: str) -> None:
    for problem in islice(problems, _SHOWN):
        print(problem)
    if problems:
        raise RinglessError(f"{len(problems)} {what}")


@app.command(rich_help_panel=panels.SERVER)
def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder, or an earlier backup to bring up to date.")],
    study: StudyFolder = None,
) -> None:
    """Copy the study, even while it is served."""
    from ringless_server.backup.back_up import back_up

    copied = back_up(open_study(study), folder)
    print(f"Backed up to {folder}, with {copied.new} new media files. It holds the study's keys, so keep it private.")
    if copied.mended:
        print(f"{copied.mended} files in the backup were damaged, and have been copied again. Its disk may be failing.")
    if copied.regained:
        print(f"{copied.regained} files that the study had lost were regained from the backup.")
    _fail_on(copied.lacking, "files could not be backed up. Run `ringless check --repair`.")


@app.command(rich_help_panel=panels.SERVER)
def restore(
    folder: Annotated[Path, typer.Argument(help="From `ringless backup`.")],
    database: Annotated[str | None, typer.Option(help="An empty PostgreSQL database's URL, for a new folder.")] = None,
    study: StudyFolder = None,
) -> None:
    """Bring a study back from a backup, in its own folder or a new one. Stations then send what it lacks."""
    from ringless_server.backup.restore import restore

    restored, utc, copied, before = restore(folder, study_folder(study), database)
    files = copied.new + copied.mended
    print(f"Restored {restored.folder} from the backup of {restored.local(utc):%F %R}, with {files} media files.")
    if before:
        print(f"What people did since then is kept. `ringless restore {before}` brings it back.")
    print("While `ringless serve` runs, stations send again what they still have.")
    _fail_on(copied.lacking, "files could not be restored")


@app.command(rich_help_panel=panels.SERVER)
def check(
    repair: Annotated[
        bool, typer.Option("--repair", help="Ask stations for damaged files; make keys private.")
    ] = False,
    study: StudyFolder = None,
) -> None:
    """Verify the database, every media file, the bundles and the keys."""
    from ringless_server.backup.check import check_study

    _fail_on(list(check_study(open_study(study), repair)), "problems were found")
    print("The study is whole.")


@user.command()
def add(
    name: str,
    role: Annotated[
        Literal["manager", "reviewer"] | None,
        typer.Option(help="A reviewer only sees the pages and answers questions. Default: as before, or manager."),
    ] = None,
    study: StudyFolder = None,
) -> None:
    """Make a person a password, or a new one."""
    from ringless_server.web.users import add_user

    print(f"The password of {name.lower()} is {add_user(open_study(study), name, role)}\nIt is not shown again.")


@user.command("list")
def list_users(study: StudyFolder = None) -> None:
    """Show who may log in, and their roles."""
    from ringless_server.web.users import all_users

    print("\n".join(f"{name}  {role}" for name, role in all_users(open_study(study))) or "Nobody may log in yet.")


@user.command()
def remove(name: str, study: StudyFolder = None) -> None:
    """Stop a person from logging in."""
    from ringless_server.web.users import remove_user

    remove_user(open_study(study), name)
    print(f"Removed {name}")
