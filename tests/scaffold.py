"""Building studies, records and pictures for tests."""

import csv
import hashlib
import io
import time
import uuid

import numpy as np
from PIL import Image
from sqlalchemy import select

from ringless_server.demo.processes import free_ports
from ringless_server.fleet.credentials import add_station
from ringless_server.ingest import storing
from ringless_server.registry.bundles import new_draft, next_name, seal
from ringless_server.study.folder import Study
from ringless_server.study.settings import EmbeddedBroker, StudySettings
from ringless_shared.protocol import bundle
from ringless_shared.protocol.messages import Batch, Heartbeat
from ringless_shared.protocol.transfer import Chunk
from ringless_shared.records import WHOLE_PICTURE, Bird, Identification, Picture, Read, Stamp, Verdict, Visit
from ringless_shared.settings import files as settings
from ringless_shared.settings.station import StationSettings

KNOWN, STRANGERS = range(1, 10), range(101, 104)
BOOT = "b" * 32
NOON = 1_746_100_800.0
TAG, OTHER_TAG = "011016BA90", "0620000514"


def make_study(folder, **given):
    broker_port, api_port = free_ports(2)
    broker = EmbeddedBroker(listen="127.0.0.1", port=broker_port)
    return Study.create(folder, StudySettings(timezone="Europe/Berlin", api_port=api_port, broker=broker, **given))


def with_settings(study, **changes):
    settings.save(study.settings.model_copy(update=changes), study.folder / "ringless.toml")
    return Study(study.folder)


def a_station(study, name="oak", **given):
    return settings.load(StationSettings, add_station(study, name, **given))


def stamp(seconds, boot=BOOT):
    return Stamp(utc=NOON + seconds, boot=boot, monotonic=seconds, synchronised=True)


def a_read(seconds, tag=TAG, boot=BOOT):
    return Read(id=uuid.uuid4().hex, stamp=stamp(seconds, boot), tag=tag)


def a_picture(seconds, content, tag=TAG, **changes):
    fields = {"trigger": "tag" if tag else "motion", "cropped": False, "perch": WHOLE_PICTURE} | changes
    sha256 = hashlib.sha256(content).hexdigest()
    return Picture(id=uuid.uuid4().hex, stamp=stamp(seconds), tag=tag, sha256=sha256, size=len(content), **fields)


def jpeg(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90, **options)
    return file.getvalue()


def noise(seed, width=48, height=32):
    return np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)


def write_noise(path, seed, **size):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jpeg(noise(seed, **size)))
    return path


def rows(study, table):
    with study.store.connect() as connection:
        return connection.execute(select(table)).all()


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def wait_for(condition, seconds=90):
    """A costly condition is asked less often, so that it leaves the processor to what it waits for."""
    deadline, used = time.monotonic() + seconds, time.thread_time()
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(min(1, max(0.01, 4 * (time.thread_time() - used))))
        used = time.thread_time()
    return result


def send(study, station, records, files=()):
    """Store records, and pictures' files, as if a station had sent them."""
    for start in range(0, len(records), 200):
        storing.store_records(
            study, station, Batch(records=[record.model_dump(mode="json") for record in records[start:][:200]])
        )
    for picture, content in files:
        storing.store_chunks(study, [(station, Chunk(picture.id, 0, content))])


def publish(study, models, files):
    """A bundle made by hand, from files' contents by name."""
    draft, name = new_draft(study), next_name(study)
    for file, content in files.items():
        (draft / file).write_bytes(content)
    seal(study, draft, name, models)
    return draft.rename(study.bundles / name)


def a_heartbeat(**changes):
    counts = dict.fromkeys(("unsent", "unrecognised", "not_taken", "free_bytes", "serial"), 0)
    plain = {"version": "1", "running": None, "received": None, "refusal": None, "reader": True}
    return Heartbeat(**counts | plain | changes)


def altered(study, name, **files):
    """A new bundle like another, self-test and all, but for some files. Their names have _ for the dot."""
    source = study.bundles / name
    manifest, contents = bundle.verify(source, None), {file.name: file.read_bytes() for file in source.iterdir()}
    models = bundle.Models(**{part: getattr(manifest, part) for part in bundle.Models.model_fields})
    return publish(study, models, contents | {file.replace("_", "."): content for file, content in files.items()})


def a_visit(study, station, second, said, tag=None, bundle="old", pictures=2, score=0.5, birds=1, content=None):
    """As a station would report it, with a picture every 2 s. Returns the pictures' ids."""
    verdict, records, files = Verdict(individual=said, nearest=said if said != "unknown" else TAG, score=score), [], []
    for moment in range(second, second + 2 * pictures, 2):
        files.append((picture := a_picture(moment, own := content or jpeg(noise(moment)), tag), own))
        found = (Bird(box=(4, 4, 40, 28), found=1, verdict=verdict),) * birds
        records += [a_read(moment + step, tag) for step in (-0.5, 0.5) if tag]
        records += [picture, Identification(id=uuid.uuid4().hex, picture=picture.id, bundle=bundle, birds=found)]
    facts = {"seconds": 2 * pictures - 2, "gap": 5, "pictures": pictures, "bundle": bundle, "verdict": verdict}
    if birds:
        records.append(Visit(id=uuid.uuid4().hex, start=stamp(second), **facts))
    send(study, station, records, files)
    return [picture.id for picture, _ in files]
