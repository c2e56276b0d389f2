"""`ringless import pictures`."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from sqlalchemy import select

from ringless_server import schema
from ringless_server.imports.media import Summary, take_picture
from ringless_server.progress import progress
from ringless_server.store import put
from ringless_server.study import Study
from ringless_shared.dates import Order
from ringless_shared.errors import RinglessError
from ringless_shared.picture_lists import Listed, list_pictures
from ringless_shared.records import NOT_OURS

_COMMIT_EVERY = 50
"""Short transactions leave the store free for what stations send meanwhile."""


def _one_spelling(listed: list[Listed], known: list[str]) -> list[Listed]:
    """`Blue` and `blue` are one bird, under the study's spelling or else the commonest."""
    names = [name for name, _ in Counter(item.individual for item in listed if item.individual).most_common()]
    spelling = {name.casefold(): name for name in reversed(known + names)}
    padded = {name.lstrip("0"): name for name in known + names if name.isdigit() and len(name) in (10, 15)}
    for name in names:
        if name.isdigit() and padded.get(name, name) != name:
            raise RinglessError(
                f"{name} looks like tag {padded[name]} without its leading zeros. Save that column as text."
            )
    return [replace(item, individual=item.individual and spelling[item.individual.casefold()]) for item in listed]


def import_pictures(
    study: Study,
    paths: list[Path],
    cropped: bool = False,
    individual: str | None = None,
    order: Order | None = None,
    relabel: bool = False,
) -> Summary:
    """`individual` labels every picture, whatever its list or folder says."""
    listed = [replace(item, individual=individual or item.individual) for item in list_pictures(paths, order)]
    if not listed:
        raise RinglessError(f"there are no pictures in {', '.join(map(str, paths))}")
    summary, labels = Summary(), schema.labels
    birds, unlabelled, undated = set(), 0, 0
    named: dict[str, str] = {}
    with study.store.connect() as connection:
        listed = _one_spelling(listed, list(connection.scalars(select(labels.c.individual).distinct())))
        for count, item in enumerate(progress(listed, "Importing pictures", len(listed))):
            if count % _COMMIT_EVERY == 0:
                connection.commit()
            try:
                row, new = take_picture(study, connection, item, cropped)
            except RinglessError as error:
                summary.skipped.append(str(error))
                continue
            this = labels.c.picture == row["id"]
            label = connection.scalar(select(labels.c.individual).where(this))
            if item.individual and named.setdefault(row["id"], item.individual) != item.individual:
                connection.execute(labels.delete().where(this))
                both = f"{named[row['id']]} and {item.individual}"
                summary.skipped.append(f"{item.path} is listed as both {both}, so it has no label")
                continue
            if item.individual and label not in (None, item.individual) and not relabel:
                summary.skipped.append(f"{item.path} is already labelled {label}; --relabel makes it {item.individual}")
                continue
            if item.individual and label != item.individual:
                put(connection, labels, {"picture": row["id"], "individual": item.individual, "source": "import"})
            if cropped and not row["cropped"] and row["trigger"] == "import":
                connection.execute(
                    schema.pictures.update().where(schema.pictures.c.id == row["id"]).values(cropped=True)
                )
            summary.added += new
            summary.already += not new
            birds.add(item.individual)
            unlabelled += not (item.individual or label)
            undated += bool(item.individual and row["day"] is None)
        connection.commit()
    summary.notes.append(f"They show {len(birds - {None, NOT_OURS})} named individuals.")
    if unlabelled:
        summary.notes.append(
            f"{unlabelled} have no label and will teach only the finder. "
            "To label them, give the folder that holds one folder per bird, or --individual NAME."
        )
    if undated:
        summary.notes.append(f"{undated} have no date, so they cannot be tested on other days than they train on.")
    return summary
