"""Boxes, and who is in them, as a COCO file."""

import json
import shutil
import tempfile
from pathlib import Path

from ringless_models.vision.pictures import picture_size
from ringless_server.exports.boxes import BoxedBird, boxed_birds
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.progress import say
from ringless_shared.errors import RinglessError
from ringless_shared.io import results
from ringless_shared.records import NOT_OURS


def _annotation(bird: BoxedBird, width: int, height: int) -> dict[str, object]:
    """pycocotools cannot make a mask of no outline, so a bird that has none gets its box as one."""
    (left, top, right, bottom), who = bird.box or (0, 0, width, height), bird.who
    corners = [round(value, 1) for value in (left, top, right, top, right, bottom, left, bottom)]
    return {
        "category_id": 2 if who and who.bird == NOT_OURS else 1,
        "bbox": [round(value, 1) for value in (left, top, right - left, bottom - top)],
        "area": round((right - left) * (bottom - top), 1),
        "segmentation": bird.polygons or [corners],
        "segmentation_is_box": not bird.polygons,
        "iscrowd": 0,
        "box_source": "model" if bird.bundle else "person",
        "individual": who and who.bird,
        "source": who and who.source,
        "bundle": bird.bundle,
    }


def _item(number: int, facts: dict[str, object]) -> bytes:
    return (b"\n" if number == 1 else b",\n") + json.dumps({"id": number} | facts).encode()


def export_coco(wanted: ExportFilter, path: Path) -> str:
    """Files are named relative to the study, and are not copied."""
    pictures = birds = 0
    with results.writing(path) as file, tempfile.TemporaryFile() as annotations:
        file.write(
            b'{"info": {"description": "Ringless"}, '
            b'"categories": [{"id": 1, "name": "bird"}, {"id": 2, "name": "not ours"}], "images": ['
        )
        for day in wanted.days():
            for picture, boxed in boxed_birds(day):
                try:
                    width, height = picture_size(wanted.study.media / picture.path)
                except RinglessError as error:
                    say(f"Skipped: {error}")
                    continue
                when = picture.utc and wanted.study.local(picture.utc).isoformat(timespec="seconds")
                image = {"file_name": f"media/{picture.path}", "width": width, "height": height}
                file.write(_item(pictures := pictures + 1, image | {"date_captured": when, "station": day.station}))
                for bird in boxed:
                    annotations.write(
                        _item(birds := birds + 1, {"image_id": pictures} | _annotation(bird, width, height))
                    )
        file.write(b'],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write(b"]}\n")
    return f"Wrote {birds} birds in {pictures} pictures to {path}. The files' names are relative to the study."
