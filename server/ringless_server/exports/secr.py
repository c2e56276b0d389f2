"""Captures and detectors for secr. Density needs true distances, so detectors are placed in metres."""

import math
import re
from collections import Counter
from collections.abc import Hashable
from pathlib import Path

from ringless_server.db.changed_days import NOWHERE
from ringless_server.evidence.sites import Site
from ringless_server.exports.captures import Captures, Detector
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.exports.r_lines import in_r, r_text
from ringless_shared.errors import RinglessError
from ringless_shared.io import results
from ringless_shared.io.tables import write_table

_METRES_A_DEGREE = 111_195


def _identifiers[Thing: Hashable](names: dict[Thing, str]) -> dict[Thing, str]:
    """secr's have no spaces, commas or underscores, and NONE means no capture."""
    found: dict[Thing, str] = {}
    taken, given = {"NONE"}, set(names.values())
    for thing, name in sorted(names.items(), key=lambda item: item[1]):
        plain = re.sub(r"[^A-Za-z0-9.-]+", "-", name)
        if plain in taken or (plain != name and plain in given):
            plain = f"{plain}.{len(found)}"
        found[thing] = plain
        taken.add(plain)
    return found


def _sites(wanted: ExportFilter, captures: Captures) -> dict[Detector, Site]:
    detectors = [detector for detector in captures.watched if detector.station != NOWHERE]
    # Outside the dates of its sites a station was not in the field, unless it met a bird then.
    met_at = {capture.detector for capture in captures.met}
    unplaced = (own for own in detectors if own.site is None and (own in met_at or not wanted.sites.of(own.station)))
    if lacking := sorted({detector.station for detector in unplaced}):
        dated = " for all the days on which it worked" if any(map(wanted.sites.of, lacking)) else ""
        raise RinglessError(
            f"this needs the position of {', '.join(lacking[:10])}{dated}. See `ringless import stations`."
        )
    return {detector: detector.site for detector in detectors if detector.site}


def export_secr(wanted: ExportFilter, captures: Captures, folder: Path) -> str:
    """A station that moved is a detector at each of its sites. They are measured from an unstated middle."""
    met = {capture: how for capture, how in captures.met.items() if capture.detector.station != NOWHERE}
    if not met:
        raise RinglessError("no bird has been met at a station")
    sites = _sites(wanted, captures)
    moved = Counter(station for station, _ in sites)
    names = {
        own: f"{own.station}.{site.name}" if moved[own.station] > 1 else own.station for own, site in sites.items()
    }
    birds, detectors = _identifiers({capture.bird: capture.bird for capture in met}), _identifiers(names)
    # Longitudes are taken from one detector's, so that a study may lie across the 180th meridian.
    turn = sites[next(iter(detectors))].longitude
    places = {own: (site.latitude, (site.longitude - turn + 180) % 360 - 180) for own, site in sites.items()}
    north, east = (sum(place[axis] for place in places.values()) / len(places) for axis in (0, 1))
    traps = ["# detector x y usage"]
    if wanted.exact_coordinates:
        traps.append(f"# x and y are metres east and north of {north:.6f}, {east + turn:.6f}")
    for detector, name in detectors.items():
        x, y = (places[detector][1] - east) * math.cos(math.radians(north)), places[detector][0] - north
        usage = "".join("1" if days else "0" for days in captures.watched[detector])
        traps.append(f"{name} {x * _METRES_A_DEGREE:.1f} {y * _METRES_A_DEGREE:.1f} {usage}")
    rows = sorted((bird, occasion, detectors[detector], *how) for (bird, occasion, detector), how in met.items())
    lines = [
        f"1 {birds[bird]} {occasion + 1} {detector} # {source} {''.join((bundle or '').split())}".rstrip()
        for bird, occasion, detector, source, bundle in rows
    ]
    heading = [f"# {captures.occasions.heading}", "# session bird occasion detector"]
    results.write(folder / "traps.txt", "\n".join([*traps, ""]).encode())
    results.write(folder / "captures.txt", "\n".join([*heading, *lines, ""]).encode())
    write_table(
        folder / "usage.csv",
        ["detector", *(str(first) for first, _ in captures.occasions.days)],
        ([name, *captures.watched[detector]] for detector, name in detectors.items()),
    )
    files = ", ".join(r_text(folder / name) for name in ("captures.txt", "traps.txt"))
    line = in_r(
        f'captures <- secr::read.capthist({files}, detector = "proximity", noccasions = {len(captures.occasions)})'
    )
    counts = f"{len(lines)} captures of {len(birds)} birds at {len(detectors)} detectors"
    return f"Wrote {counts} to {folder}: {captures.remarks}\n{line}"
