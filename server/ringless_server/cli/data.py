"""Commands that label data, and list and undo changes."""

from pathlib import Path
from typing import Annotated

import typer

from ringless_server.cli import import_media, panels
from ringless_server.cli.imports import imports
from ringless_server.cli.options import BundleName, StudyFolder, command_group, open_study
from ringless_shared.errors import RinglessError

app = command_group()
imports.add_typer(import_media.app)
app.add_typer(imports, name="import", rich_help_panel=panels.DATA)


@app.command(rich_help_panel=panels.NAMING)
def changes(study: StudyFolder = None) -> None:
    """List the latest imports, and people's changes to birds and labels."""
    from ringless_server.curation.changes import latest_changes

    with (opened := open_study(study)).store.connect() as connection:
        for change in latest_changes(connection, 50)[::-1]:
            undone = f" (undone by {change.undone_by})" if change.undone_by else ""
            print(f"{change.number}  {opened.local(change.utc):%F %R}  {change.author}: {change.text}{undone}")


@app.command(rich_help_panel=panels.NAMING)
def undo(number: Annotated[int, typer.Argument(help="From `ringless changes`.")], study: StudyFolder = None) -> None:
    """Take a change back."""
    from ringless_server.curation.changes import undo

    print(f"Undid: {undo(open_study(study), number)}")


@app.command(rich_help_panel=panels.MODELS)
def score(
    truths: Annotated[list[Path], typer.Argument(help="Files from `ringless-station replay --truth`.")],
    bundle: BundleName = None,
    study: StudyFolder = None,
) -> None:
    """Mark what stations sent back during a replay against who was really there."""
    from ringless_server.evaluation.score import score_replays

    by_picture, by_visit = score_replays(open_study(study), truths, bundle)
    print(*by_picture.describe("pictures"), *by_visit.describe("visits"), sep="\n")


@app.command(rich_help_panel=panels.NAMING)
def strangers(study: StudyFolder = None) -> None:
    """Group untagged birds that keep coming back into candidates for you to name."""
    from ringless_server.inference.strangers import PAGE, find_candidates

    opened = open_study(study)
    for number, visits in enumerate(candidates := find_candidates(opened), 1):
        print(f"Candidate {number}: {len(visits)} visits, {sum(len(visit.pictures) for visit in visits)} pictures")
    print(f"Check the {len(candidates)} candidates in {opened.folder / PAGE}")


@app.command(rich_help_panel=panels.NAMING)
def suggest(bundle: BundleName = None, study: StudyFolder = None) -> None:
    """Work out the server's best answer to each question about pictures on the review page."""
    from ringless_server.inference.best.suggest import suggest
    from ringless_server.registry.bundles import choose_bundle

    count = suggest(opened := open_study(study), choose_bundle(opened, bundle))
    print(f"Worked out the best answer to {count} question{'' if count == 1 else 's'}. They are on the review page.")


@app.command(rich_help_panel=panels.NAMING)
def name(
    candidate: int,
    individual: Annotated[str, typer.Argument(help='A name, or "not ours".')],
    without: Annotated[list[int] | None, typer.Option(help="A visit that shows another bird; may be repeated.")] = None,
    census: Annotated[Path | None, typer.Option(help="A census's CSV, if the number is one of its birds.")] = None,
    study: StudyFolder = None,
) -> None:
    """Confirm that a candidate from `strangers`, or a bird from `census`, is one bird. That labels it."""
    name = import_media.checked_name(individual)
    if census and without:
        raise RinglessError("to leave calls out, delete their rows from the census's CSV")
    if census:
        from ringless_server.inference.census.naming import name_cluster

        named, things = name_cluster(open_study(study), census, candidate, name), "calls"
    else:
        from ringless_server.inference.strangers import name_candidate

        named, things = name_candidate(open_study(study), candidate, name, without or []), "pictures"
    print(f"Labelled {named.labelled} {things} as {name}. `ringless enrol` or `ringless retrain` will use them.")
    if named.kept:
        print(f"{named.kept} more keep the other name that a person gave them.")
