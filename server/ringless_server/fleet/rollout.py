"""Sending orders, and bundles' files, to the stations that are online and lack them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from ringless_server.fleet.deployments import Deployment, advance_trials, due_to
from ringless_server.fleet.orders import ask_to_resend, bundle_order, other_orders, reads_samples, serial_for
from ringless_server.fleet.roster import Station
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import bundle
from ringless_shared.protocol.messages import Down, Heartbeat, Held
from ringless_shared.protocol.transfer import Patience, Sender

log = logging.getLogger(__name__)

type Files = dict[str, tuple[Path, int]]


def lacks(heartbeat: Heartbeat, name: str, serial: int) -> bool:
    if heartbeat.serial != serial:
        return heartbeat.serial < serial
    return heartbeat.received != name and not (heartbeat.refusal and heartbeat.refusal.bundle == name)


@dataclass
class _Delivery:
    orders: dict[Down, bytes]
    files: Files
    sender: Sender = field(default_factory=Sender)
    patience: Patience = field(default_factory=Patience)


class Rollout:
    """A station answers an order for a bundle with how much of each file it holds, and the rest follows."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._verified: dict[tuple[str, float], Files | None] = {}
        self._deliveries: dict[str, _Delivery] = {}
        self._bundle_order = lru_cache(256)(partial(bundle_order, study))

    def review(self, stations: list[Station]) -> None:
        deployments, deliveries = advance_trials(self._study, stations), {}
        for station in (station for station in stations if station.online):
            assert station.heartbeat
            if station.heartbeat.resent > station.resend:  # So this study is an older copy of the one that it knew.
                with self._study.store.begin() as connection:
                    ask_to_resend(connection, {station.name})
            orders, files = other_orders(self._study, station), {}
            if deployment := due_to(deployments, station):
                serial, folder = serial_for(self._study, station, deployment), self._study.bundles / deployment.bundle
                if lacks(station.heartbeat, folder.name, serial) and (whole := self._files(deployment)) is not None:
                    files = whole
                    orders["bundle"] = self._bundle_order(station.name, serial, folder, reads_samples(station))
            if orders:
                old = self._deliveries.get(station.name)
                deliveries[station.name] = old if old and old.orders == orders else _Delivery(orders, files)
        self._deliveries = deliveries

    def _files(self, deployment: Deployment) -> Files | None:
        """None for a damaged bundle, which holds up nothing else."""
        folder, key = self._study.bundles / deployment.bundle, (deployment.bundle, deployment.utc)
        if key not in self._verified:
            try:
                files = bundle.verify(folder, self._study.keys.public).files
                self._verified[key] = {file.sha256: (folder / name, file.size) for name, file in files.items()}
            except RinglessError as error:
                log.error("Cannot send bundle %s: %s", folder.name, error)
                self._verified[key] = None
        return self._verified[key]

    def held(self, station: str, held: Held, now: float) -> None:
        if (delivery := self._deliveries.get(station)) and held.key in delivery.files:
            delivery.sender.add(held.key, *delivery.files[held.key])
            delivery.sender.held(held.key, held.size, now)
            delivery.patience.answered(now)

    def due(self, now: float) -> Iterator[tuple[str, Down, bytes]]:
        for station, delivery in self._deliveries.items():
            # Silence may mean that the station restarted and has forgotten the order.
            if delivery.patience.exhausted(now):
                yield from ((station, kind, order) for kind, order in delivery.orders.items())
            for chunk in delivery.sender.due(now):
                yield station, "chunk", chunk.pack()
