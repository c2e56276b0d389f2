"""Which bundle the stations should run, and sending it to those that do not."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select

from ringless_server import schema
from ringless_server.study import Study
from ringless_shared import bundle
from ringless_shared.errors import RinglessError
from ringless_shared.messages import Down, Heartbeat, Held, Offer
from ringless_shared.transfer import Patience, Sender

log = logging.getLogger(__name__)

ONLINE_SECONDS = 150
"""Two and a half heartbeats."""

_standing = (
    select(schema.deployments).where(~schema.deployments.c.withdrawn).order_by(schema.deployments.c.number.desc())
)


def deployed(study: Study) -> str | None:
    with study.store.connect() as connection:
        newest = connection.execute(_standing.limit(1)).first()
    return newest.bundle if newest else None


def deploy(study: Study, folder: Path) -> str:
    name = bundle.verify(folder, study.keys.public).name
    if folder.resolve() != (study.bundles / name).resolve():
        raise RinglessError(f"put the bundle in {study.bundles / name} first")
    if name != deployed(study):
        with study.store.begin() as connection:
            connection.execute(schema.deployments.insert().values(bundle=name, utc=time.time(), withdrawn=False))
    return name


def roll_back(study: Study) -> str:
    with study.store.begin() as connection:
        last_two = connection.execute(_standing.limit(2)).all()
        if len(last_two) < 2:
            raise RinglessError("no earlier bundle was deployed, so there is none to go back to")
        bundle.verify(study.bundles / last_two[1].bundle, study.keys.public)
        newest = schema.deployments.c.number == last_two[0].number
        connection.execute(schema.deployments.update().where(newest).values(withdrawn=True))
    return last_two[1].bundle


def needs_offer(heartbeat: Heartbeat, name: str) -> bool:
    return heartbeat.received != name and not (heartbeat.refusal and heartbeat.refusal.bundle == name)


@dataclass
class _Delivery:
    sender: Sender = field(default_factory=Sender)
    patience: Patience = field(default_factory=Patience)


class Rollout:
    """A station answers an offer with how much of each file it holds, and the rest follows."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._name: str | None = None
        self._offer: Offer | None = None
        self._files: dict[str, tuple[Path, int]] = {}
        self._deliveries: dict[str, _Delivery] = {}

    def review(self) -> None:
        """Catch up with the store: the deployed bundle, and which stations online lack it."""
        name = deployed(self._study)
        if name != self._name:
            self._name, self._offer, self._deliveries = name, None, {}
            folder = self._study.bundles / str(name)
            files = bundle.verify(folder, self._study.keys.public).files
            self._files = {file.sha256: (folder / part, file.size) for part, file in files.items()}
            self._offer = bundle.read_offer(folder)
        if name and self._offer:
            online = select(schema.stations).where(schema.stations.c.last_seen > time.time() - ONLINE_SECONDS)
            with self._study.store.connect() as connection:
                lacking = [
                    row.name for row in connection.execute(online) if needs_offer(Heartbeat(**row.heartbeat), name)
                ]
            self._deliveries = {station: self._deliveries.get(station) or _Delivery() for station in lacking}

    def held(self, station: str, held: Held, now: float) -> None:
        if (delivery := self._deliveries.get(station)) and held.key in self._files:
            delivery.sender.add(held.key, *self._files[held.key])
            delivery.sender.held(held.key, held.size, now)
            delivery.patience.answered(now)

    def due(self, now: float) -> Iterator[tuple[str, Down, Offer | bytes]]:
        for station, delivery in self._deliveries.items():
            # Silence may mean that the station restarted and has forgotten the offer.
            if self._offer and delivery.patience.exhausted(now):
                yield station, "offer", self._offer
            for chunk in delivery.sender.due(now):
                yield station, "chunk", chunk.pack()
