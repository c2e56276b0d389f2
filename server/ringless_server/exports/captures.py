"""Capture histories, for MARK and secr. An occasion is a run of days, from the first on which a bird was met."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from ringless_server.db.changed_days import NOWHERE
from ringless_server.evidence.day import SOURCES, Source
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.exports.social import NOBODY
from ringless_server.imports.places import positions
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.tables import write_table

_METRES_A_DEGREE = 111_195


@dataclass(frozen=True)
class _Captures:
    """`met` has the best source and its bundle, by bird, occasion and station. `worked` has stations' occasions."""

    met: dict[tuple[str, int, str], tuple[Source, str | None]]
    worked: dict[str, set[int]]
    occasions: int
    heading: str


def _captures(choice: ExportFilter, length: int) -> _Captures:
    met: dict[tuple[str, int, str], tuple[Source, str | None]] = {}
    first, last, dates = choice.first, choice.last or date.min, defaultdict(list)
    for day in choice.days():
        for bird, source, bundle in choice.encounters(day):
            first, last = first or day.day, max(last, day.day)
            key = bird, (day.day - first).days // length, day.station
            met[key] = min(met.get(key, (source, bundle)), (source, bundle), key=lambda one: SOURCES.index(one[0]))
        if day.reads or day.shots or day.calls:
            dates[day.station].append(day.day)
    if not met or first is None:
        raise RinglessError(NOBODY)
    count = (last - first).days // length + 1
    worked = {name: {(one - first).days // length for one in own} & set(range(count)) for name, own in dates.items()}
    return _Captures(
        met,
        worked,
        count,
        f"{count} occasions of {length} days, from {first} to {min(last, first + timedelta(count * length))}",
    )


def export_mark(choice: ExportFilter, path: Path, length: int) -> str:
    """An .inp file, or for any other name a table for RMark."""
    captures = _captures(choice, length)
    histories: dict[str, list[str]] = defaultdict(lambda: ["0"] * captures.occasions)
    evidence: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for (bird, occasion, _), (source, bundle) in captures.met.items():
        histories[bird][occasion] = "1"
        evidence[bird][0].add(source)
        evidence[bird][1].add(bundle or "")
    rows = [
        ("".join(own), bird, choice.about(bird, "sex"), *(" ".join(sorted(one)).strip() for one in evidence[bird]))
        for bird, own in sorted(histories.items())
    ]
    if path.suffix.lower() == ".inp":
        comments = (
            re.sub(r"[*/;\s]+", " ", f"{bird}, by {sources} {bundles}").strip() for _, bird, _, sources, bundles in rows
        )
        lines = [f"/* {comment} */ {row[0]} 1;" for comment, row in zip(comments, rows, strict=True)]
        durable.write(path, "\n".join([f"/* {captures.heading} */", *lines, ""]).encode())
    else:
        write_table(path, ("ch", "individual", "sex", "source", "bundle"), rows)
    return f"Wrote {len(rows)} birds' histories to {path}: {captures.heading}"


def _identifiers(names: set[str]) -> dict[str, str]:
    """secr's have no spaces, commas or underscores."""
    found: dict[str, str] = {}
    for name in sorted(names):
        plain = re.sub(r"[^A-Za-z0-9.-]+", "-", name)
        found[name] = (
            plain
            if plain not in found.values() and plain != "NONE" and (plain == name or plain not in names)
            else f"{plain}.{len(found)}"
        )
    return found


def export_secr(choice: ExportFilter, folder: Path, length: int) -> str:
    """Density needs true distances, so detectors are placed in metres from their middle, which is not given."""
    captures = _captures(choice, length)
    met = {key: how for key, how in captures.met.items() if key[2] != NOWHERE}
    stations, exact = {name for name, own in captures.worked.items() if own} - {NOWHERE}, positions(choice.study)
    if not met:
        raise RinglessError("no bird has been met at a station")
    choice.need_places(stations)
    turn = exact[min(stations)][1]
    places = {name: (exact[name][0], (exact[name][1] - turn + 180) % 360 - 180) for name in stations}
    north, east = (sum(one[axis] for one in places.values()) / len(places) for axis in (0, 1))
    birds, detectors = _identifiers({bird for bird, _, _ in met}), _identifiers(stations)
    traps = [
        "# detector x y usage",
        *[f"# x and y are metres east and north of {north:.6f}, {east + turn:.6f}"] * choice.exact_coordinates,
    ]
    for name in sorted(stations):
        x, y = (places[name][1] - east) * math.cos(math.radians(north)), places[name][0] - north
        span = range(min(captures.worked[name]), max(captures.worked[name]) + 1)
        usage = "".join(str(int(one in span)) for one in range(captures.occasions))
        traps.append(f"{detectors[name]} {x * _METRES_A_DEGREE:.1f} {y * _METRES_A_DEGREE:.1f} {usage}")
    lines = [
        f"1 {birds[bird]} {occasion + 1} {detectors[station]} # {source} {''.join((bundle or '').split())}".rstrip()
        for (bird, occasion, station), (source, bundle) in sorted(met.items())
    ]
    durable.write(folder / "traps.txt", "\n".join([*traps, ""]).encode())
    durable.write(
        folder / "captures.txt",
        "\n".join([f"# {captures.heading}", "# session bird occasion detector", *lines, ""]).encode(),
    )
    counts = f"{len(lines)} captures of {len(birds)} birds at {len(stations)} detectors"
    return f"Wrote {counts} to {folder}: {captures.heading}"
