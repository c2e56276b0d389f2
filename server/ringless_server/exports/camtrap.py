"""A Camtrap DP 1.0.2 package: a deployment for each station, its pictures, and who was in each picture and visit."""

import csv
import io
import json
import mimetypes
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ringless_models.vision.pictures import picture_size
from ringless_server.db.changed_days import NOWHERE, UNDATED
from ringless_server.evidence.day import Day, Identity
from ringless_server.exports.export_filter import COARSE_DEGREES, ExportFilter
from ringless_server.exports.media import boxed
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.tables import as_cell
from ringless_shared.records import NOT_OURS, UNKNOWN

_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
_COARSE_METRES = 7900
_FIELDS = {
    "deployments": """deploymentID locationID locationName latitude longitude coordinateUncertainty deploymentStart
        deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight cameraDepth cameraTilt cameraHeading
        detectionDistance timestampIssues baitUse featureType habitat deploymentGroups deploymentTags
        deploymentComments""",
    "media": """mediaID deploymentID captureMethod timestamp filePath filePublic fileName fileMediatype exifData
        favorite mediaComments""",
    "observations": """observationID deploymentID mediaID eventID eventStart eventEnd observationLevel observationType
        cameraSetupType scientificName count lifeStage sex behavior individualID individualPositionRadius
        individualPositionAngle individualSpeed bboxX bboxY bboxWidth bboxHeight classificationMethod classifiedBy
        classificationTimestamp classificationProbability observationTags observationComments""",
}

Write = Callable[..., None]


@contextmanager
def _table(folder: Path, name: str) -> Iterator[Write]:
    with durable.drafting(folder / f"{name}.csv") as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.DictWriter(text, _FIELDS[name].split())
        writer.writeheader()
        yield lambda **row: writer.writerow(
            {key: str(one).lower() if isinstance(one, bool) else as_cell(one) for key, one in row.items()}
        )
        text.detach()


class _Package:
    def __init__(self, choice: ExportFilter, species: str, media: Write, observations: Write) -> None:
        self._choice, self._species, self._media, self._observations = choice, species, media, observations
        self.spans: dict[str, list[float]] = {}
        self.doubted, self.methods, self.pictures = set[str](), set[str](), 0

    def time(self, utc: float) -> str:
        return self._choice.study.local(utc).isoformat(timespec="seconds")

    def _observe(
        self, day: Day, who: Identity | None, bundle: str | None, start: float, end: float, **more: Any
    ) -> None:
        bird = self._choice.names(who.name) if who and who.name not in (UNKNOWN, NOT_OURS) else None
        facts: dict[str, Any] = {"observationType": "unknown" if who and who.name == NOT_OURS else "animal"}
        if (facts | more)["observationType"] == "animal":
            sex = self._choice.about(bird or "", "sex")
            facts |= {"scientificName": self._species, "count": 1, "individualID": bird}
            facts["sex"] = sex if sex in ("male", "female") else None
        source = who.source if who else "model" if bundle else "person"
        facts["classificationMethod"] = "human" if source == "person" else "machine"
        facts["classifiedBy"] = {"person": None, "tag": "PIT tag", "model": f"Ringless bundle {bundle}"}[source]
        facts["observationTags"] = f"source:{source}" + f" | bundle:{bundle}" * bool(bundle)
        self._observations(
            deploymentID=day.station, eventStart=self.time(start), eventEnd=self.time(end), **facts | more
        )

    def add(self, day: Day) -> None:
        shots = [one for one in day.shots if one.row.arrived and one.row.utc is not None]
        for row in (one.row for one in shots):
            method = "timeLapse" if row.trigger in ("timer", "empty") else "activityDetection"
            file = {
                "filePath": f"media/{row.path}",
                "filePublic": False,
                "fileMediatype": mimetypes.guess_type(row.path)[0] or "image/jpeg",
            }
            self._media(
                mediaID=row.id, deploymentID=day.station, captureMethod=method, timestamp=self.time(row.utc), **file
            )
            self.methods.add(method)
            self.doubted |= {day.station} if row.synchronised is False else set()
        visits = [one for one in self._choice.visits_in(day) if one.shots or one.said]
        if moments := [*(one.row.utc for one in shots), *(end for one in visits for end in (one.start, one.end))]:
            self.spans[day.station] = [extreme([*moments, *self.spans.get(day.station, [])]) for extreme in (min, max)]
        self.pictures += len(shots)
        for number, one in enumerate(visits):
            key = f"{day.station}_{day.day}_{number}"
            self._observe(
                day,
                one.who,
                (one.said or {}).get("bundle"),
                one.start,
                one.end,
                observationID=key,
                eventID=key,
                observationLevel="event",
            )
        for shot, birds in (one for one in boxed(self._choice, day) if one[0].row.utc is not None):
            row = shot.row
            here = {"mediaID": row.id, "observationLevel": "media", "start": row.utc, "end": row.utc}
            if not birds:
                self._observe(day, None, shot.bundle, observationID=row.id, observationType="blank", **here)
            for place, bird in enumerate(birds):
                box = _shares(self._choice.study.media / row.path, bird["box"])
                self._observe(
                    day,
                    bird["who"],
                    shot.bundle if "found" in bird else None,
                    observationID=f"{row.id}_{place}",
                    **here,
                    **box,
                )


def _shares(path: Path, box: list[float] | None) -> dict[str, float]:
    with suppress(RinglessError):
        if box:
            left, top, right, bottom = (
                min(1, max(0, one / side)) for one, side in zip(box, picture_size(path) * 2, strict=True)
            )
            return {
                "bboxX": left,
                "bboxY": top,
                "bboxWidth": max(1e-4, right - left),
                "bboxHeight": max(1e-4, bottom - top),
            }
    return {}


def export_camtrap(choice: ExportFilter, folder: Path, species: str, author: str) -> str:
    """The pictures are listed and not copied, since a camera's EXIF may hold its position."""
    with ExitStack() as stack:
        write = {name: stack.enter_context(_table(folder, name)) for name in _FIELDS}
        package = _Package(choice, species, write["media"], write["observations"])
        for day in choice.days():
            if day.station != NOWHERE and day.day != UNDATED:
                package.add(day)
                choice.need_places(set(package.spans))
        if not package.pictures:
            raise RinglessError("there are no pictures with a station and a time in the days that were chosen")
        for name, (start, end) in sorted(package.spans.items()):
            place = dict(zip(("latitude", "longitude"), choice.places[name], strict=True))
            write["deployments"](
                **dict.fromkeys(("deploymentID", "locationID", "locationName"), name) | place,
                coordinateUncertainty=None if choice.exact_coordinates else _COARSE_METRES,
                deploymentStart=package.time(start),
                deploymentEnd=package.time(end),
                timestampIssues=name in package.doubted,
            )
    norths, easts = zip(*(choice.places[name] for name in package.spans), strict=True)
    west, south, east, north = min(easts), min(norths), max(easts), max(norths)
    moments = [one for span in package.spans.values() for one in span]
    resource = {"profile": "tabular-data-resource", "format": "csv", "mediatype": "text/csv", "encoding": "utf-8"}
    title = choice.study.folder.resolve().name
    description = {
        "profile": f"{_STANDARD}/camtrap-dp-profile.json",
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "title": title,
        "contributors": [{"title": author, "role": "contact"}],
        "sources": [{"title": "Ringless", "version": version("ringless")}],
        "project": {
            "title": title,
            "samplingDesign": "targeted",
            "captureMethod": sorted(package.methods),
            "individualAnimals": True,
            "observationLevel": ["media", "event"],
        },
        "spatial": {
            "type": "Polygon",
            "coordinates": [[[west, south], [east, south], [east, north], [west, north], [west, south]]],
        },
        "temporal": {"start": package.time(min(moments))[:10], "end": package.time(max(moments))[:10]},
        "taxonomic": [{"scientificName": species}],
        "resources": [
            {"name": name, "path": f"{name}.csv", "schema": f"{_STANDARD}/{name}-table-schema.json"} | resource
            for name in _FIELDS
        ],
    } | ({} if choice.exact_coordinates else {"coordinatePrecision": COARSE_DEGREES})
    durable.write(folder / "datapackage.json", json.dumps(description, indent=2).encode())
    advice = "Check the project's details in datapackage.json."
    return f"Wrote {package.pictures} pictures at {len(package.spans)} stations to {folder}. {advice}"
