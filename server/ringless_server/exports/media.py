"""Exports that point into the media: Raven's selection tables, COCO, and a folder of crops for each bird."""

import csv
import io
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import select

from ringless_models.sound.files import pieces
from ringless_models.vision.finder import Finder, Found
from ringless_models.vision.pictures import open_picture, picture_size, to_jpeg
from ringless_models.vision.recogniser import Recogniser
from ringless_server.db import schema
from ringless_server.db.changed_days import UNDATED
from ringless_server.evidence.day import Day, DayPicture, Identity, first_of
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.imports.media import safe_name
from ringless_server.parallel import in_order
from ringless_server.progress import say
from ringless_server.registry.bundles import newest_bundle
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.tables import as_cell, write_table
from ringless_shared.records import NOT_OURS, UNKNOWN

_RAVEN = [
    "Selection",
    "View",
    "Channel",
    "Begin Time (s)",
    "End Time (s)",
    "Low Freq (Hz)",
    "High Freq (Hz)",
    "Begin Path",
]
_RAVEN += ["File Offset (s)", "Kind", "Individual", "Source", "Bundle", "Score", "Recorded At"]


def new_folder(folder: Path) -> Path:
    if folder.exists() and any(folder.iterdir()):
        raise RinglessError(f"{folder} is not empty, and old files would be taken for part of this export")
    return folder


class _FileNames(dict[str, str]):
    """Safe ones, that differ for different names even on a disk that ignores letter case."""

    def __missing__(self, name: str) -> str:
        plain = safe_name(name)
        self[name] = plain if plain.casefold() not in map(str.casefold, self.values()) else f"{plain}-{len(self)}"
        return self[name]


def export_raven(choice: ExportFilter, folder: Path) -> str:
    """A table for each station's day. Raven opens the calls' files end to end, as one sound."""
    count, files = 0, _FileNames()
    new_folder(folder)
    for day in choice.days():
        rows, begins = list[list[Any]](), 0.0
        for call in (one for one in day.calls if one["arrived"]):
            path, start, end = (
                (choice.study.media / call["path"]).resolve(),
                call["start"] or 0,
                call["end"] or call["seconds"],
            )
            if (who := choice.caller(call)) and path.exists():
                when = call["utc"] and choice.study.local(call["utc"] + start).isoformat(timespec="milliseconds")
                place = [
                    len(rows) + 1,
                    "Spectrogram 1",
                    1,
                    begins + start,
                    begins + end,
                    0,
                    next(pieces(path)).rate / 2,
                    str(path),
                    start,
                ]
                rows.append(
                    [*place, call["kind"], choice.names(who.name), who.source, call["bundle"], call["score"], when]
                )
                begins += call["seconds"]
        if rows:
            text = io.StringIO()
            csv.writer(text, delimiter="\t").writerows([_RAVEN, *(map(as_cell, row) for row in rows)])
            name = f"{files[day.station or 'imported']}_{'undated' if day.day == UNDATED else day.day}.selections.txt"
            durable.write(folder / name, text.getvalue().encode())
            count += len(rows)
    if not count:
        raise RinglessError("there are no calls in the days and by the sources that were chosen")
    return f"Wrote {count} selections to {folder}"


def _outlines(day: Day) -> dict[str, Any]:
    outlines = schema.outlines.c
    query = (
        select(outlines.picture, outlines.birds)
        .join(schema.pictures)
        .where(day.holds(schema.pictures), outlines.source == "person")
    )
    return dict(day.connection.execute(query).all())


def boxed(choice: ExportFilter, day: Day) -> Iterator[tuple[DayPicture, list[dict[str, Any]]]]:
    """Each picture whose birds are known, with their boxes and `who`. A person's boxes overrule the model's."""
    drawn = _outlines(day)
    for shot in (one for one in day.shots if one.row.arrived):
        birds = drawn.get(shot.row.id, shot.birds)
        known = day.known_in(shot, choice.sources) if birds is None or len(birds) == 1 else None
        if birds is None and known and shot.row.cropped:
            birds = [{"box": None}]
        if birds is not None:
            guesses = (Identity(one["verdict"]["individual"], "model") if one.get("verdict") else None for one in birds)
            yield (
                shot,
                [
                    one | {"who": first_of(choice.sources, known, guess)}
                    for one, guess in zip(birds, guesses, strict=True)
                ],
            )


def export_coco(choice: ExportFilter, path: Path) -> str:
    """Files are named relative to the study, and are not copied."""
    pictures = birds = 0
    with durable.drafting(path) as file, tempfile.TemporaryFile() as annotations:
        file.write(
            b'{"info": {"description": "Ringless"}, '
            b'"categories": [{"id": 1, "name": "bird"}, {"id": 2, "name": "not ours"}], "images": ['
        )
        for day in choice.days():
            for shot, own in boxed(choice, day):
                try:
                    width, height = picture_size(choice.study.media / shot.row.path)
                except RinglessError as error:
                    say(f"Skipped: {error}")
                    continue
                when = shot.row.utc and choice.study.local(shot.row.utc).isoformat(timespec="seconds")
                image = {
                    "id": (pictures := pictures + 1),
                    "file_name": f"media/{shot.row.path}",
                    "width": width,
                    "height": height,
                }
                file.write(
                    b",\n"[pictures == 1 :]
                    + json.dumps(image | {"date_captured": when, "station": day.station}).encode()
                )
                for bird in own:
                    (left, top, right, bottom), who = bird["box"] or (0, 0, width, height), bird["who"]
                    annotation = {
                        "id": (birds := birds + 1),
                        "image_id": pictures,
                        "category_id": 2 if who and who.name == NOT_OURS else 1,
                        "bbox": [round(one, 1) for one in (left, top, right - left, bottom - top)],
                        "area": round((right - left) * (bottom - top), 1),
                        "segmentation": bird.get("polygons", []),
                        "iscrowd": 0,
                        "box_source": "model" if "found" in bird else "person",
                        "individual": who and choice.names(who.name),
                        "source": who and who.source,
                        "bundle": shot.bundle if "found" in bird else None,
                    }
                    annotations.write(b",\n"[birds == 1 :] + json.dumps(annotation).encode())
        file.write(b'],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write(b"]}\n")
    return f"Wrote {birds} birds in {pictures} pictures to {path}. The files' names are relative to the study."


def _to_crop(choice: ExportFilter) -> Iterator[tuple[Day, DayPicture, int, Any, Identity]]:
    """The box is False where the finder has yet to look."""
    for day in choice.days():
        done = set()
        for shot, birds in boxed(choice, day):
            done.add(shot.row.id)
            yield from ((day, shot, place, one["box"], one["who"]) for place, one in enumerate(birds) if one["who"])
        for shot in (one for one in day.shots if one.row.arrived and one.row.id not in done):
            if who := day.known_in(shot, choice.sources):
                yield day, shot, 0, False, who


def _lone_bird(finder: Finder | None, picture: Any) -> Found:
    finds = finder.find(picture, finder.spec.doubt) if finder else []
    if finder and len(finds) == 1 and finds[0].score >= finder.spec.threshold:
        return finds[0]
    raise RinglessError("there is not exactly one bird")


def export_crops(choice: ExportFilter, folder: Path) -> str:
    """They carry no EXIF, and so no position."""
    study, folders, left_out = choice.study, _FileNames(), list[str]()
    bundle = study.bundles / choice.bundle if choice.bundle else newest_bundle(study)
    finder = Recogniser(bundle).finder if bundle else None
    new_folder(folder)

    def named() -> Iterator[tuple[Any, ...]]:
        for day, shot, place, box, who in _to_crop(choice):
            if who.name not in (UNKNOWN, NOT_OURS):
                file = f"{folders[choice.names(who.name)]}/{Path(shot.row.path).stem}{f'-{place}' * bool(place)}.jpg"
                yield file, shot, box, who, day.station, day.day

    def crop(item: tuple[Any, ...]) -> tuple[Any, ...] | None:
        file, shot, box, who, station, day = item
        try:
            picture = open_picture(study.media / shot.row.path)
            box = _lone_bird(finder, picture).box if box is False else box
        except RinglessError:
            left_out.append(file)
            return None
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(to_jpeg(picture.crop(box) if box else picture))
        when = (
            study.local(shot.row.utc).isoformat(timespec="seconds")
            if shot.row.utc
            else None
            if day == UNDATED
            else str(day)
        )
        return file, choice.names(who.name), when, station, who.source, shot.bundle if who.source == "model" else None

    header = "file", "individual", "recorded_at", "station", "source", "bundle"
    count = write_table(folder / "crops.csv", header, filter(None, in_order(crop, named())))
    more = f" {len(left_out)} pictures were damaged, or the finder did not see exactly one bird in them." * bool(
        left_out
    )
    return f"Wrote {count} crops to {folder}, listed in crops.csv.{more}"
