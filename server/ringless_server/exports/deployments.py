"""Camtrap DP's deployments: each is one camera at one site, from when it began to watch until it stopped."""

from collections import defaultdict
from dataclasses import dataclass

from ringless_server.evidence.effort import joined
from ringless_server.evidence.sites import Site
from ringless_server.exports.export_filter import ExportFilter

_SLACK_SECONDS = 600
"""A restart does not end a deployment, and a read may come a moment before the first picture."""


@dataclass
class Deployment:
    """One that is `inferred` lies outside the known effort, and runs from its first record to its last."""

    id: str
    site: Site
    start: float
    end: float
    inferred: bool = False
    doubted: bool = False


class Deployments:
    def __init__(self, wanted: ExportFilter) -> None:
        self._wanted = wanted
        self._by_station: dict[str, list[Deployment]] = defaultdict(list)
        self._inferred: dict[tuple[Site, int], Deployment] = {}
        self._locations: dict[str, list[tuple[float, float]]] = defaultdict(list)
        spans = defaultdict(list)
        for period in (period for period in wanted.effort if period.sensor == "camera"):
            if placed := wanted.sites.at(period.station, period.start):  # Not while it was tried out on a bench.
                spans[placed].append((period.start, period.end))
        for site, own in spans.items():
            for start, end in joined(own, _SLACK_SECONDS):
                self._add(site, start, end, inferred=False)

    def _add(self, site: Site, start: float, end: float, inferred: bool) -> Deployment:
        own = self._by_station[site.station]
        own.append(Deployment(f"{site.station}:{len(own) + 1}" if own else site.station, site, start, end, inferred))
        return own[-1]

    def holding(self, station: str, start: float, end: float, synchronised: bool) -> Deployment:
        """The one for a picture or a visit, lengthened to cover it. A wrong clock says nothing of where it stood."""
        sites = self._wanted.sites
        doubtful = None if synchronised else sites.at(station, start) or next(iter(sites.of(station)), None)
        site = doubtful or self._wanted.required_site(station, start)
        known = [own for own in self._by_station[station] if own.site == site and not own.inferred]
        found = next((own for own in known if own.start - _SLACK_SECONDS <= start <= own.end + _SLACK_SECONDS), None)
        if found is None:
            key = site, sum(own.start < start for own in known) if synchronised else -1
            found = self._inferred[key] = self._inferred.get(key) or self._add(site, start, end, inferred=True)
        found.start, found.end = min(found.start, start), max(found.end, end)
        found.doubted |= not synchronised
        return found

    def location_of(self, site: Site) -> str:
        """The site's name, with a number if that name has been given to another position too."""
        positions, position = self._locations[site.name], (site.latitude, site.longitude)
        if position not in positions:
            positions.append(position)
        return f"{site.name}:{place + 1}" if (place := positions.index(position)) else site.name

    def all(self) -> list[Deployment]:
        return [deployment for _, own in sorted(self._by_station.items()) for deployment in own]
