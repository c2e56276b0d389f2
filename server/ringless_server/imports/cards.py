"""`ringless import card`: what stations with no network collected, from a USB stick or from a station's own card."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.evidence.visit_tags import mark_all_visits
from ringless_server.fleet import nights
from ringless_server.fleet.stick_orders import put_orders
from ringless_server.ingest import storing
from ringless_server.progress import progress
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.folders import inside
from ringless_shared.io.media_names import path_on_card
from ringless_shared.protocol import stick
from ringless_shared.protocol.messages import BATCH_RECORDS, Batch
from ringless_shared.protocol.record_recovery import JOURNAL, SALVAGED, recover_records
from ringless_shared.protocol.signed import sign
from ringless_shared.records import RECORD, Picture, Sound

_LONGEST_RECORD = 100_000


@dataclass
class CardAccount:
    station: str
    dry_run: bool
    records: int = 0
    new_files: int = 0
    damaged: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        trouble = f" {len(self.damaged)} were damaged, such as {self.damaged[0]}." if self.damaged else ""
        files = f"{self.new_files} new files" + (", and nothing stored in this dry run" if self.dry_run else "")
        return f"Station {self.station}: {self.records} records checked, {files}.{trouble}"


def _check_owner(study: Study, place: Path, station: str, public_key: str | None) -> None:
    with study.store.connect() as connection:
        known = connection.scalar(select(schema.stations.c.name).where(schema.stations.c.name == station))
    if public_key not in (None, study.keys.public):
        raise RinglessError(f"{place} is from another study")
    if not known:
        raise RinglessError(f"{place} is from {station}, which is no station of this study")


def _count(study: Study, account: CardAccount, folder: Path, bodies: Iterable[str | bytes]) -> None:
    """What storing them would do. The files' contents are not checked."""
    with study.store.connect() as connection:
        for body in bodies:
            try:
                record = RECORD.validate_json(body)
            except ValidationError:
                account.damaged.append("a record")
                continue
            account.records += 1
            if isinstance(record, Picture | Sound) and (folder / path_on_card(record)).is_file():
                table = schema.pictures if isinstance(record, Picture) else schema.sounds
                account.new_files += connection.scalar(select(table.c.arrived).where(table.c.id == record.id)) is None


def _store(study: Study, account: CardAccount, folder: Path, bodies: Iterable[str | bytes]) -> stick.Answer:
    """The way is that of MQTT's records, so whatever comes by both is stored once."""
    raws, files = [], []
    for body in bodies:
        try:
            raws.append(dict(json.loads(body)))
        except (ValueError, TypeError, RecursionError):
            account.damaged.append("a record")
    receipt = storing.store_records(study, account.station, Batch(records=raws))
    account.records += len(receipt.stored)
    account.damaged += ["a record" for _ in range(len(raws) - len(receipt.stored))]
    for raw in raws:
        if raw.get("kind") in ("picture", "sound") and raw.get("id") in receipt.stored:
            record = RECORD.validate_python(raw)
            assert isinstance(record, Picture | Sound)
            state = storing.store_file(study, account.station, record.id, file := folder / path_on_card(record))
            account.new_files += state == "new"
            if state == "damaged":
                account.damaged.append(file.name)
            elif state in ("had", "new"):
                files.append(record.id)
    return stick.Answer(station=account.station, records=receipt.stored, files=files)


def _take(
    study: Study, account: CardAccount, folder: Path, bodies: Iterable[str | bytes], total: int
) -> Iterator[stick.Answer]:
    for batch in batched(progress(bodies, f"Importing {account.station}", total), BATCH_RECORDS, strict=False):
        if account.dry_run:
            _count(study, account, folder, batch)
        else:
            yield _store(study, account, folder, batch)


def _take_all(study: Study, account: CardAccount, folder: Path, bodies: Iterable[str | bytes], total: int) -> None:
    for _ in _take(study, account, folder, bodies, total):
        pass


def _from_card(study: Study, folder: Path, station: str | None, dry_run: bool) -> CardAccount:
    """A power cut leaves part of the journal in its log, which can be read only from a copy that may be written."""
    with tempfile.TemporaryDirectory(dir=study.folder) as scratch:
        for file in (folder / JOURNAL, folder / f"{JOURNAL}-wal"):
            if file.exists():
                shutil.copyfile(file, Path(scratch, file.name))
        with closing(sqlite3.connect(Path(scratch, JOURNAL))) as journal:
            notes: dict[str, str] = {}
            with suppress(sqlite3.DatabaseError):
                notes = dict(journal.execute("SELECT name, value FROM notes"))
            name = notes.get("station") or station
            if name is None:
                raise RinglessError(f"{folder} does not say which station it is from. Give --station NAME.")
            if station not in (None, name):
                raise RinglessError(f"{folder} is from {name}, not {station}")
            _check_owner(study, folder, name, notes.get("study"))
            account = CardAccount(name, dry_run)
            damaged = [place for place in folder.glob("damaged/*") if not (place / SALVAGED).exists()]
            try:
                (total,) = journal.execute("SELECT count(*) FROM records").fetchone()
                query = "SELECT body FROM records WHERE (kind = 'clock') = ? ORDER BY number"
                bodies = (body for fixes in (1, 0) for (body,) in journal.execute(query, [fixes]))
                _take_all(study, account, folder, bodies, total)
            except sqlite3.DatabaseError:
                damaged.append(folder)
    for place in damaged:
        account.damaged.append("a journal, from which every whole record was taken")
        _take_all(
            study,
            account,
            folder,
            (record.model_dump_json() for record in recover_records(place)),
            sum(1 for _ in recover_records(place)),
        )
    return account


def _lines(folder: Path, fixes: bool) -> Iterator[bytes]:
    for file in sorted(folder.glob(stick.RECORDS)):
        with file.open("rb") as lines:
            while line := lines.readline(_LONGEST_RECORD):
                if line.startswith(b'{"kind":"clock"') == fixes:
                    yield line


def _from_stick(study: Study, folder: Path, dry_run: bool) -> CardAccount:
    try:
        visited = stick.Visited.model_validate_json((folder / stick.STATION).read_bytes())
    except ValidationError:
        raise RinglessError(f"{folder / stick.STATION} is damaged, or from a later release of Ringless") from None
    _check_owner(study, folder, visited.name, visited.public_key)
    account, key = CardAccount(visited.name, dry_run), study.keys.signing
    bodies = (line for fixes in (True, False) for line in _lines(folder, fixes))
    with tempfile.TemporaryFile(dir=study.folder) as answers:
        for answer in _take(study, account, folder, bodies, sum(1 for _ in _lines(folder, False))):
            answers.write(sign(answer, key))
        if dry_run:
            return account
        wanted = nights.wanted_from(study, visited.name, None)
        answers.write(sign(stick.Answer(station=visited.name, wanted=wanted), key))
        storing.store_heartbeat(study, visited.name, visited.heartbeat, visited.utc)
        answers.seek(0)
        with durable.drafting(folder / stick.ANSWERS) as file:
            shutil.copyfileobj(answers, file)
    return account


def import_card(study: Study, path: Path, station: str | None = None, dry_run: bool = False) -> Iterator[str]:
    """`path` is a stick, a card's data partition, or a station's data folder. Yields what to tell the user."""
    for folder in (path, path / "station", path / "var/lib/ringless"):
        if (folder / JOURNAL).is_file():
            yield str(_from_card(study, folder, station, dry_run))
            mark_all_visits(study)
            return
    ours = stick.study_folder(path, study.keys.public).name
    root = next((place for place in (path, *path.resolve().parents[:2]) if (place / ours).is_dir()), None)
    visits = sorted((root / ours).glob(f"*/{stick.STATION}")) if root else []
    if root is None or not visits:
        foreign = root is None and any(path.glob("ringless-*/*/*.json"))
        others = "; what it holds is from another study" if foreign else ""
        raise RinglessError(f"{path} has no data from this study's stations{others}. Give a stick, or a card's data.")
    failed = 0
    for visit in visits:
        try:
            yield str(_from_stick(study, inside(root, visit.parent.relative_to(root)), dry_run))
        except (RinglessError, OSError) as error:
            failed += 1
            yield f"Not finished: {error}"
    if failed:
        raise RinglessError(f"{failed} of {len(visits)} stations on the stick have no receipts yet")
    mark_all_visits(study)
    if dry_run:
        return
    name = " and ".join(put_orders(study, root))
    yield f"The stick now carries receipts{f' and bundle {name}' if name else ''} back to the stations."
