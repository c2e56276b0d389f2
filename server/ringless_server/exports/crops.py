"""A folder of crops for each bird."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ringless_models.vision.finder import Finder
from ringless_models.vision.pictures import open_picture, to_jpeg
from ringless_models.vision.recogniser import Recogniser
from ringless_server.evidence.day import Day
from ringless_server.evidence.observations import Picture
from ringless_server.exports.boxes import BoxedBird, boxed_birds
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.exports.folders import FileNames, require_empty
from ringless_server.parallel import in_order
from ringless_server.registry.bundles import newest_bundle
from ringless_shared.errors import RinglessError
from ringless_shared.io.tables import write_table


class CropRow(NamedTuple):
    file: str
    individual: str
    recorded_at: str | None
    station: str
    source: str
    bundle: str | None


class _Crop(NamedTuple):
    """With no `box`, the finder has to find the bird, unless the picture is cropped already."""

    row: CropRow
    picture: Picture
    box: list[float] | None


def _birds(day: Day) -> Iterator[tuple[Picture, list[BoxedBird]]]:
    boxed = dict(boxed_birds(day, follow_visits=False))
    for picture in (picture for picture in day.pictures if picture.arrived):
        yield picture, boxed.get(picture, [BoxedBird(None, [], None, day.known_in(picture))])


def _crops(wanted: ExportFilter) -> Iterator[_Crop]:
    folders = FileNames()
    for day in wanted.days():
        for picture, birds in _birds(day):
            timed = picture.utc and wanted.study.local(picture.utc).isoformat(timespec="seconds")
            when = timed or (str(picture.day) if picture.day else None)
            for place, (box, _, _, who) in enumerate(birds):
                if who and who.is_named:
                    file = f"{folders[who.bird]}/{Path(picture.path).stem}{f'-{place}' if place else ''}.jpg"
                    bundle = picture.bundle if who.source == "model" else None
                    yield _Crop(CropRow(file, who.bird, when, day.station, who.source, bundle), picture, box)


def _lone_bird(finder: Finder | None, image: Image.Image) -> list[float]:
    finds = finder.find(image, finder.spec.doubt) if finder else []
    if finder and len(finds) == 1 and finds[0].score >= finder.spec.threshold:
        return list(finds[0].box)
    raise RinglessError("there is not exactly one bird")


def export_crops(wanted: ExportFilter, folder: Path) -> str:
    """They carry no EXIF, and so no position."""
    study, left_out = wanted.study, list[str]()
    bundle = wanted.bundle_folder if wanted.bundle else newest_bundle(study)
    finder = Recogniser(bundle).finder if bundle else None
    require_empty(folder)

    def write(crop: _Crop) -> CropRow | None:
        try:
            image = open_picture(study.media / crop.picture.path)
            if crop.box or not crop.picture.cropped:
                left, top, right, bottom = crop.box or _lone_bird(finder, image)
                image = image.crop((left, top, right, bottom))
        except RinglessError:
            left_out.append(crop.row.file)
            return None
        (folder / crop.row.file).parent.mkdir(parents=True, exist_ok=True)
        (folder / crop.row.file).write_bytes(to_jpeg(image))
        return crop.row

    count = write_table(folder / "crops.csv", CropRow._fields, filter(None, in_order(write, _crops(wanted))))
    more = f" {len(left_out)} pictures were damaged, or the finder did not see exactly one bird in them."
    return f"Wrote {count} crops to {folder}, listed in crops.csv.{more if left_out else ''}"
