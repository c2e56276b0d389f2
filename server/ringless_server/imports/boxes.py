"""`ringless import boxes`."""

from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np

from ringless_models.vision.outlines import Outline
from ringless_models.vision.pictures import picture_size
from ringless_server.db import schema
from ringless_server.imports.account import Account
from ringless_server.imports.annotations import read_annotations
from ringless_server.imports.annotations.shapes import FRACTIONS
from ringless_server.imports.picture_files import AT_ONCE, copy_pictures, store_picture
from ringless_server.imports.run import DEFAULTS, ImportOptions, importing
from ringless_server.parallel import successes
from ringless_server.progress import progress
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.folders import PICTURES, walk
from ringless_shared.io.media_lists import Listed
from ringless_shared.io.media_names import read_name


def _locate(name: str, annotations: Path, pictures: Path | None) -> Path:
    relative = Path(name.replace("\\", "/"))
    beside = annotations.parent
    roots = [pictures] if pictures else [beside, beside / annotations.stem, beside / "images"]
    candidates = [root / part for part in (relative, relative.name) for root in roots]
    if found := next((path for path in candidates if path.is_file()), None):
        return found
    raise RinglessError(f"{candidates[0]} does not exist. Give the pictures' folder with --pictures.")


def _checked(
    annotations: Path, pictures: Path | None, named: tuple[str, tuple[list[Outline], tuple[int, int] | None]]
) -> tuple[Listed, list[Outline]]:
    """The picture of that name and its outlines in pixels, if they fit it."""
    name, (outlines, drawn_on) = named
    width, height = picture_size(path := _locate(name, annotations, pictures))
    if drawn_on == FRACTIONS:
        outlines = [
            Outline(box=(np.array(own.box) * ((width, height) * 2)).round().tolist(), sure=own.sure) for own in outlines
        ]
    elif drawn_on not in (None, (width, height)):
        raise RinglessError(f"{path} is {width}×{height} when upright, but was outlined at another size")
    for outline in outlines:
        left, top, right, bottom = outline.box
        if min(right, width) - max(left, 0) < 2 or min(bottom, height) - max(top, 0) < 2:
            raise RinglessError(f"{path} has a box that is outside the picture or under 2 pixels")
        reach = [*outline.box, *(value for polygon in outline.polygons for value in polygon)]
        if max(map(abs, reach)) > 2 * max(width, height):
            raise RinglessError(f"{path} has an outline that reaches far outside the picture")
    return Listed(path, None, *read_name(path.stem)[1:]), outlines


def import_boxes(
    study: Study, paths: list[Path], pictures: Path | None = None, options: ImportOptions = DEFAULTS
) -> Account:
    """A picture's outlines replace those imported for it before, but not those that a person drew in a review."""
    with importing(study, "outlined pictures", paths, options) as run:
        account, birds = run.account, 0

        def pass_over(path: Path) -> None:
            if path.suffix.lower() not in PICTURES:
                account.pass_over(path)

        files = [
            (file, *read_annotations(file, options)) for file in walk(paths, {".json", ".xml"}, pass_over=pass_over)
        ]
        if not any(annotated for _, annotated, _ in files):
            raise account.nothing_in(paths, "outlined pictures")
        for file, annotated, notes in files:
            account.notes += notes
            named = progress(annotated.items(), "Importing outlines", len(annotated))
            checked = successes(partial(_checked, file, pictures), named, account.skipped)
            for batch in batched(checked, AT_ONCE, strict=False):
                outlines = {item.path: own for _, (item, own) in batch}
                copies = copy_pictures(run, [item for _, (item, _) in batch])
                with run.step() as change:
                    for copy in copies:
                        store_picture(run, change, copy, cropped=False)
                        key = {"picture": copy.key, "source": "person"}
                        new = [outline.model_dump(mode="json") for outline in outlines[copy.item.path]]
                        old = (change.get(schema.outlines, **key) or {}).get("birds")
                        if old not in (None, new) and change.get(schema.reviewed, id=copy.key):
                            account.skipped.append(f"{copy.item.path} keeps the boxes that a person drew in a review")
                            continue
                        change.set(schema.outlines, key, {"birds": new})
                        account.count_file(new != old)
                        birds += len(new)
        account.notes.append(f"They hold {birds} birds.")
        return account
