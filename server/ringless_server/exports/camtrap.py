"""A Camtrap DP 1.0.2 package: the cameras' deployments, their pictures, and who was in each picture and visit."""

import csv
import io
import json
import mimetypes
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from sqlalchemy import select

from ringless_models.vision.pictures import picture_size
from ringless_server.db import schema
from ringless_server.db.changed_days import NOWHERE, UNDATED
from ringless_server.evidence.day import Day
from ringless_server.evidence.names import Identity
from ringless_server.exports.boxes import boxed_birds
from ringless_server.exports.deployments import Deployment, Deployments
from ringless_server.exports.export_filter import COARSE_DEGREES, ExportFilter
from ringless_server.exports.r_lines import in_r, r_text
from ringless_shared.errors import RinglessError
from ringless_shared.io import results
from ringless_shared.io.tables import as_cell
from ringless_shared.records import NOT_OURS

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

type Fields = dict[str, object]
type Write = Callable[[Fields], object]


@contextmanager
def _table(folder: Path, name: str) -> Iterator[Write]:
    with results.writing(folder / f"{name}.csv") as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.DictWriter(text, _FIELDS[name].split())
        writer.writeheader()
        yield lambda row: writer.writerow(
            {key: str(cell).lower() if isinstance(cell, bool) else as_cell(cell) for key, cell in row.items()}
        )
        text.detach()


def _shares(path: Path, box: list[float] | None) -> Fields:
    with suppress(RinglessError):
        if box:
            sides = picture_size(path) * 2
            left, top, right, bottom = (min(1, max(0, edge / side)) for edge, side in zip(box, sides, strict=True))
            width, height = max(1e-4, right - left), max(1e-4, bottom - top)
            return {"bboxX": left, "bboxY": top, "bboxWidth": width, "bboxHeight": height}
    return {}


class _Package:
    def __init__(self, wanted: ExportFilter, species: str, tables: dict[str, Write]) -> None:
        self._wanted, self._species, self._tables = wanted, species, tables
        self.deployments, self.methods = Deployments(wanted), set[str]()
        self.pictures = self.visits = 0

    def time(self, utc: float) -> str:
        return self._wanted.study.local(utc).isoformat(timespec="seconds")

    def _observe(self, who: Identity | None, bundle: str | None, start: float, end: float, more: Fields) -> None:
        facts: Fields = {"observationType": "unknown" if who and who.bird == NOT_OURS else "animal"} | more
        if facts["observationType"] == "animal":
            bird = who.bird if who and who.is_named else None
            sex = self._wanted.names.particulars(bird).sex if bird else None
            facts |= {"scientificName": self._species, "count": 1, "individualID": bird}
            facts["sex"] = sex if sex in ("male", "female") else None
        source = who.source if who else "model" if bundle else "person"
        facts["classificationMethod"] = "human" if source == "person" else "machine"
        facts["classifiedBy"] = {"person": None, "tag": "PIT tag", "model": f"Ringless bundle {bundle}"}[source]
        facts["observationTags"] = f"source:{source} | bundle:{bundle}" if bundle else f"source:{source}"
        facts["observationComments"] = who and who.flag
        self._tables["observations"](facts | {"eventStart": self.time(start), "eventEnd": self.time(end)})

    def _add_pictures(self, day: Day) -> dict[str, tuple[str, float]]:
        """Returns each picture's deployment and time."""
        placed = {}
        for picture in day.pictures:
            if picture.arrived and (utc := picture.utc) is not None:
                deployment = self.deployments.holding(day.station, utc, utc, picture.synchronised is not False)
                method = "timeLapse" if picture.trigger in ("timer", "empty") else "activityDetection"
                row: Fields = {"mediaID": picture.id, "deploymentID": deployment.id, "captureMethod": method}
                row |= {"timestamp": self.time(utc), "filePath": f"media/{picture.path}", "filePublic": False}
                self._tables["media"](row | {"fileMediatype": mimetypes.guess_type(picture.path)[0] or "image/jpeg"})
                self.methods.add(method)
                placed[picture.id] = deployment.id, utc
        self.pictures += len(placed)
        return placed

    def add(self, day: Day) -> None:
        placed = self._add_pictures(day)
        for number, visit in enumerate(day.visits):
            key, track = f"{day.station}_{day.day}_{number}", visit.answer
            deployment = self.deployments.holding(day.station, visit.start, visit.end, visit.synchronised)
            event: Fields = {"observationID": key, "eventID": key, "observationLevel": "event"}
            bundle = track.bundle if track else None
            self._observe(visit.who, bundle, visit.start, visit.end, event | {"deploymentID": deployment.id})
        self.visits += len(day.visits)
        for picture, birds in (pair for pair in boxed_birds(day) if pair[0].id in placed):
            deployment_id, utc = placed[picture.id]
            here: Fields = {"deploymentID": deployment_id, "mediaID": picture.id, "observationLevel": "media"}
            if not birds:
                blank = {"observationID": picture.id, "observationType": "blank"}
                self._observe(None, picture.bundle, utc, utc, here | blank)
            for place, bird in enumerate(birds):
                box = _shares(self._wanted.study.media / picture.path, bird.box)
                self._observe(bird.who, bird.bundle, utc, utc, here | box | {"observationID": f"{picture.id}_{place}"})

    def add_deployment(self, deployment: Deployment) -> None:
        latitude, longitude = self._wanted.position(deployment.site)
        self._tables["deployments"](
            {
                "deploymentID": deployment.id,
                "locationID": self.deployments.location_of(deployment.site),
                "locationName": deployment.site.name,
                "latitude": latitude,
                "longitude": longitude,
                "coordinateUncertainty": None if self._wanted.exact_coordinates else _COARSE_METRES,
                "deploymentStart": self.time(deployment.start),
                "deploymentEnd": self.time(deployment.end),
                "cameraID": deployment.site.station,
                "timestampIssues": deployment.doubted,
                "deploymentComments": "From its first record to its last" if deployment.inferred else None,
            }
        )


def _description(wanted: ExportFilter, package: _Package, species: str, author: str) -> Fields:
    deployments = package.deployments.all()
    norths, easts = zip(*(wanted.position(deployment.site) for deployment in deployments), strict=True)
    west, south, east, north = min(easts), min(norths), max(easts), max(norths)
    moments = [moment for deployment in deployments for moment in (deployment.start, deployment.end)]
    resource = {"profile": "tabular-data-resource", "format": "csv", "mediatype": "text/csv", "encoding": "utf-8"}
    title = wanted.study.folder.resolve().name
    return {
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
    } | ({} if wanted.exact_coordinates else {"coordinatePrecision": COARSE_DEGREES})


def export_camtrap(wanted: ExportFilter, folder: Path, species: str, author: str) -> str:
    """The pictures are listed and not copied, since a camera's EXIF may hold its position."""
    with wanted.study.store.connect() as connection:
        cameras = set(connection.scalars(select(schema.pictures.c.station).distinct()))
    cameras |= {period.station for period in wanted.effort if period.sensor == "camera"}
    elsewhere = 0
    with ExitStack() as stack:
        package = _Package(wanted, species, {name: stack.enter_context(_table(folder, name)) for name in _FIELDS})
        for day in (day for day in wanted.days() if day.day != UNDATED):
            if day.station != NOWHERE and day.station in cameras:
                package.add(day)
            else:
                elsewhere += len(day.visits)
        if not package.pictures:
            raise RinglessError("there are no pictures with a station and a time in the days that were chosen")
        for deployment in package.deployments.all():
            package.add_deployment(deployment)
    description = json.dumps(_description(wanted, package, species, author), indent=2)
    results.write(folder / "datapackage.json", description.encode())
    counts = f"{package.pictures} pictures and {package.visits} visits in {len(package.deployments.all())} deployments"
    lines = [
        f"Wrote {counts} to {folder}. Check the project's details in datapackage.json.",
        f"{elsewhere} visits were not at a station with a camera, and are left out." if elsewhere else None,
        in_r(f"package <- frictionless::read_package({r_text(folder / 'datapackage.json')})"),
    ]
    return "\n".join(filter(None, lines))
