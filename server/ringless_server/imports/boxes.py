"""`ringless import boxes`."""

from functools import partial
from pathlib import Path

from sqlalchemy import select

from ringless_models.vision.outlines import Outline
from ringless_models.vision.pictures import picture_size
from ringless_server.db import schema
from ringless_server.db.store import put
from ringless_server.imports.annotations import read_annotations
from ringless_server.imports.media import AT_ONCE, Summary, take_pictures
from ringless_server.parallel import batched, successes
from ringless_server.progress import progress
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.folders import walk
from ringless_shared.io.media_lists import Listed
from ringless_shared.io.media_names import read_name


def _locate(name: str, annotations: Path, pictures: Path | None) -> Path:
    relative = Path(name.replace("\\", "/"))
    beside = annotations.parent
    roots = [pictures] if pictures else [beside, beside / annotations.stem, beside / "images"]
    choices = [root / part for part in (relative, relative.name) for root in roots]
    if found := next((path for path in choices if path.is_file()), None):
        return found
    raise RinglessError(f"{choices[0]} does not exist. Give the pictures' folder with --pictures.")


def _checked(
    annotations: Path, pictures: Path | None, named: tuple[str, tuple[list[Outline], tuple[int, int] | None]]
) -> Listed:
    """The picture of that name, if the outlines fit it."""
    name, (outlines, drawn_on) = named
    width, height = picture_size(path := _locate(name, annotations, pictures))
    if drawn_on not in (None, (width, height)):
        raise RinglessError(f"{path} is {width}×{height} when upright, but was outlined at another size")
    for outline in outlines:
        left, top, right, bottom = outline.box
        if min(right, width) - max(left, 0) < 2 or min(bottom, height) - max(top, 0) < 2:
            raise RinglessError(f"{path} has a box that is outside the picture or under 2 pixels")
        reach = [*outline.box, *(value for polygon in outline.polygons for value in polygon)]
        if max(map(abs, reach)) > 2 * max(width, height):
            raise RinglessError(f"{path} has an outline that reaches far outside the picture")
    return Listed(path, None, *read_name(path.stem)[1:])


def import_boxes(study: Study, paths: list[Path], pictures: Path | None = None) -> Summary:
    """A picture's outlines replace those imported for it before."""
    files = [(file, *read_annotations(file)) for file in walk(paths, {".json"})]
    if not any(annotated for _, annotated, _ in files):
        raise RinglessError(f"there are no outlined pictures in {', '.join(map(str, paths))}")
    summary, birds, table = Summary(), 0, schema.outlines
    for file, annotated, notes in files:
        summary.notes += notes
        named = progress(annotated.items(), "Importing outlines", len(annotated))
        for some in batched(successes(partial(_checked, file, pictures), named, summary.skipped), AT_ONCE):
            outlines = {item.path: own for (_, (own, _)), item in some}
            taken = take_pictures(study, [item for _, item in some], False, summary.skipped)
            with study.store.begin() as connection:
                for item, row, _ in taken:
                    new = [outline.model_dump(mode="json") for outline in outlines[item.path]]
                    old = connection.scalar(
                        select(table.c.birds).where(table.c.picture == row["id"], table.c.source == "person")
                    )
                    put(connection, table, {"picture": row["id"], "source": "person", "birds": new})
                    summary.count(new != old)
                    birds += len(new)
    summary.notes.append(f"They hold {birds} birds.")
    return summary
