"""What the commands share."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ringless_shared.errors import RinglessError

if TYPE_CHECKING:
    from ringless_server.study.folder import Study

StudyFolder = Annotated[Path | None, typer.Option("--study", help="The study's folder. Default: the current one.")]
CsvFile = Annotated[Path, typer.Option("--csv", dir_okay=False, help="Where to write the result.")]
BundleName = Annotated[
    str | None, typer.Option("--bundle", help="Name, number or folder. Default: the newest that passed the gate.")
]
Group = Annotated[str, typer.Option(parser=str.lower, metavar="NAME", help="Of stations. Default: the whole study.")]
Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="That day included.")]
Best = Annotated[bool, typer.Option("--best", help="Give the most accurate answer for pictures, however slow.")]
Cropped = Annotated[bool, typer.Option("--cropped", help="Each file is already cut to one animal, or one call.")]

_given_before_command = Path()
_SKIPS_SHOWN = 20


def command_group(about: str | None = None) -> typer.Typer:
    return typer.Typer(help=about, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def remember_study(study: Path | None) -> None:
    global _given_before_command
    _given_before_command = study or Path()


def study_folder(folder: Path | None) -> Path:
    return folder or _given_before_command


def open_study(folder: Path | None) -> "Study":
    from ringless_server.study.folder import Study

    return Study(study_folder(folder))


def bundle_folder(study: Path | None, bundle: str | None) -> "tuple[Path, Study | None]":
    """A bundle's folder works anywhere, with no study."""
    from ringless_server.registry.bundles import choose_bundle

    if bundle and (Path(bundle) / "manifest.json").is_file():
        return Path(bundle), None
    opened = open_study(study)
    return choose_bundle(opened, bundle), opened


def report_skipped(skipped: list[str], done: int, done_are_files: bool = True) -> None:
    """A damaged file among good ones is ordinary. A command fails when it could use none."""
    if len(skipped) == 1 and not done:
        raise RinglessError(skipped[0])
    for reason in skipped[:_SKIPS_SHOWN]:
        typer.echo(f"Skipped: {reason}", err=True)
    if skipped and not done:
        raise RinglessError(f"none of the {len(skipped)} files could be used")
    if skipped:
        print(f"Skipped {len(skipped)}{f' of {len(skipped) + done}' if done_are_files else ''} files.")
