"""Over random visits, corrections, undos and zones, the pages and the exports agree with a plain reference."""

import contextlib
import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import combinations, count

import networkx
import pytest
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st

from ringless_server.curation import birds
from ringless_server.curation.changes import changing, undo
from ringless_server.datasets.sight import labelled_pictures
from ringless_server.db import schema
from ringless_server.exports import camtrap, mark, secr, social, tables
from ringless_server.exports.captures import find_captures
from ringless_server.exports.export_filter import choose
from ringless_server.fleet.credentials import add_station
from ringless_server.monitoring.digest import digest_days
from ringless_server.web.app import make_app
from ringless_server.web.dashboard import Dashboard
from ringless_shared.errors import RinglessError
from ringless_shared.records import NOT_OURS, UNKNOWN, Bird, Identification, Verdict, Visit
from scaffold import NOON, a_picture, a_read, make_study, send, stamp, table, with_settings

TAGS = ["0620000001", "0620000002", "0620000003"]
BIRDS = [*TAGS, "Wren"]
STATIONS = ["elm", "oak"]
ZONES = ["Europe/Berlin", "UTC", "Pacific/Auckland"]
# Just before midnight in each zone, and before the hour that Berlin has twice.
MOMENTS = [
    datetime(2025, 10, day, hour, 59, 48, tzinfo=UTC).timestamp()
    for day, hour in ((25, 10), (25, 21), (25, 23), (26, 0))
]
DAYS = [date(2025, 10, 25), date(2025, 10, 26)]

a_stay = st.tuples(
    st.sampled_from([0.5, 0.5, 3.25, 20.25, 70.25]),  # the lull before it
    st.sampled_from([2, 4, 10]),  # its seconds
    st.sampled_from([*TAGS, None]),
    st.lists(st.sampled_from([*BIRDS, UNKNOWN]), max_size=2),  # the model's answer for each of its tracks
)
a_burst = st.lists(a_stay, min_size=1, max_size=5)
a_step = st.tuples(
    st.sampled_from(["rename", "back", "merge", "label", "not ours", "move", "tag off", "zone", "undo", "undo"]),
    st.sampled_from(BIRDS),
    st.sampled_from(BIRDS),
    st.sampled_from(DAYS),
    st.integers(0, 99),
)


@dataclass
class Stay:
    """What really happened. `said` is the model's answer, and counts only where there is no tag."""

    station: str
    moments: list[float]
    tag: str | None
    said: str | None
    pictures: list[str]


def _send_stay(study, station, start, seconds, tag, answers):
    """Reads come twice a second and pictures every other second. With two answers, the tracker cut it in two."""
    reads, shots = (
        [start + step / 2 for step in range(2 * seconds + 1)],
        [start + step for step in range(0, seconds + 1, 2)],
    )
    records, pictures = [a_read(utc - NOON, tag) for utc in reads if tag], []
    for said, own in zip(answers, [shots] if len(answers) == 1 else [shots[:1], shots[1:]], strict=False):
        verdict = Verdict(individual=said, nearest=said, score=0.5)
        for utc in own:
            pictures.append(picture := a_picture(utc - NOON, b"x", tag))
            found = (Bird(box=(0, 0, 9, 9), found=1, verdict=verdict),)
            records += [picture, Identification(id=uuid.uuid4().hex, picture=picture.id, bundle="b", birds=found)]
        facts = {"seconds": own[-1] - own[0], "gap": 5, "pictures": len(own), "bundle": "b", "verdict": verdict}
        records.append(Visit(id=uuid.uuid4().hex, start=stamp(own[0] - NOON), **facts))
    send(study, station, records)
    return Stay(
        station, reads if tag else shots, tag, None if tag else answers[0], [picture.id for picture in pictures]
    )


def _send_bursts(study, bursts):
    stays = []
    for (station, now), burst in bursts.items():
        left = defaultdict(lambda: -1e9)
        for lull, seconds, tag, answers in burst:
            # An untagged bird needs a track, and one that is back within the gap has not left.
            if (tag or answers) and not (tag and now + lull - left[tag] <= 5):
                stays.append(_send_stay(study, station, now + lull, seconds, tag, answers if tag else answers[:1]))
                now = left[tag] = now + lull + seconds
    with study.store.begin() as connection:
        connection.execute(schema.pictures.update().values(arrived=1))
    return stays


class Reference:
    """The study as the changes that still stand describe it. A bird is known here by its first tag or name."""

    def __init__(self, stays, changes, zone):
        self.stays, self.zone = stays, zone
        self.merged, self.called, self.labels, self.last_days, self.moves = {}, {}, {}, {}, {}
        for facts in changes.values():
            for name, value in facts.items():
                getattr(self, name).update(value)

    def bird(self, key):
        return self.bird(self.merged[key]) if key in self.merged else key

    def name(self, key):
        return self.called.get(self.bird(key), self.bird(key))

    def day(self, utc):
        return datetime.fromtimestamp(utc, self.zone).date()

    def who(self, number, utc):
        stay = self.stays[number]
        key, day = stay.tag or stay.said, self.day(utc if stay.tag else stay.moments[0])
        if number in self.labels:
            return self.name(self.labels[number])
        if key == UNKNOWN or (stay.tag and day > self.last_days.get(key, date.max)):
            return UNKNOWN, stay.tag or number
        for keys, moved_day, other in self.moves.values():
            key = other if key in keys and day == moved_day else key
        return self.name(key)

    def visits(self, gap):
        moments = defaultdict(list)
        for number, stay in enumerate(self.stays):
            for utc in stay.moments:
                moments[stay.station, self.who(number, utc)].append(utc)
        visits = []
        for (station, who), times in moments.items():
            for earlier, utc in zip([-1e9, *sorted(times)], sorted(times), strict=False):
                if utc - earlier > gap:
                    visits.append([utc, utc, station, who if isinstance(who, str) else UNKNOWN])
                visits[-1][1] = utc
        return sorted(tuple(visit) for visit in visits if visit[3] != NOT_OURS)

    def flocks(self, gap=60):
        flocks = []
        for start, end, station, name in sorted(self.visits(5), key=lambda visit: visit[2]):
            if name != UNKNOWN:
                if not flocks or flocks[-1][0] != station or start - flocks[-1][1] > gap:
                    flocks.append([station, end, set()])
                flocks[-1][1:] = max(end, flocks[-1][1]), flocks[-1][2] | {name}
        return [sorted(members) for _, _, members in flocks]


def _do(change, truth, kind, key, other, day, pick, fresh):
    """Makes a person's change, and returns what the reference is to learn from it."""
    bird, name = truth.bird(key), truth.name(key)
    if kind in ("rename", "back"):
        return {"called": {bird: birds.rename(change, name, bird if kind == "back" else f"Bird {next(fresh)}")}}
    if kind == "merge":
        birds.merge(change, name, truth.name(other))
        return {"merged": {bird: truth.bird(other)}}
    if kind == "tag off" and key in TAGS:
        birds.give_tag(change, name, key, last=day)
        return {"last_days": {key: day}}
    pictured = [number for number, stay in enumerate(truth.stays) if stay.pictures]
    if kind in ("label", "not ours") and pictured:
        number, (bird, name) = pictured[pick % len(pictured)], (bird, name) if kind == "label" else (NOT_OURS, NOT_OURS)
        birds.label(change, schema.labels, truth.stays[number].pictures, name)
        return {"labels": {number: bird}}
    if kind == "move" and all(truth.name(label) != name for label in truth.labels.values()):
        birds.split_off_media(change, name, truth.name(other), (day, day), [])
        return {"moves": {next(fresh): ({own for own in BIRDS if truth.bird(own) == bird}, day, truth.bird(other))}}
    return {}


def _check_pages(dashboard, client, truth):
    digest_days(dashboard.study)
    dashboard.refresh()
    visits, flocks = truth.visits(5), truth.flocks()
    counts = Counter(name for *_, name in visits if name != UNKNOWN)
    listed = {row["name"]: row["visits"] for row in client.get("/api/birds").json()["birds"]}
    assert {name: visits for name, visits in listed.items() if visits} == counts
    assert set(listed) <= set(map(truth.name, BIRDS)), "no ghost bird"
    for name in counts:
        page = client.get("/api/bird", params={"name": name}).json()
        assert dict(page["companions"]) == Counter(
            other for own in flocks if name in own for other in own if other != name
        )
        assert page["last_seen"] == max(end for _, end, _, own in visits if own == name)
    totals = dashboard.snapshot.overview.stations
    assert {name: own.counts["visits"] for name, own in totals.items() if own.counts["visits"]} == Counter(
        station for _, _, station, _ in visits
    )


def _check_exports(study, truth, folder):
    wanted, visits, flocks = choose(study), truth.visits(5), truth.flocks()
    for gap in (5, 30):
        rows = [tuple(row[:4]) for row in tables.visits(choose(study, gap=gap)).rows]
        assert sorted(rows) == truth.visits(gap) and rows == sorted(rows, key=lambda row: row[0])
    named = [visit for visit in visits if visit[3] != UNKNOWN]
    for first in (None, DAYS[1]):
        counts = {row.individual: row.visits for row in tables.birds(choose(study, first=first)).rows if row.visits}
        assert counts == Counter(name for start, _, _, name in named if truth.day(start) >= (first or date.min))
    reads = [
        (utc, truth.who(number, utc)) for number, stay in enumerate(truth.stays) if stay.tag for utc in stay.moments
    ]
    assert Counter((row.time, row.individual) for row in tables.reads(wanted).rows) == Counter(
        (utc, who if isinstance(who, str) else None) for utc, who in reads
    )
    owners = {picture: (number, stay) for number, stay in enumerate(truth.stays) for picture in stay.pictures}
    for picture in labelled_pictures(study, 2)[0]:
        number, stay = owners[picture.id]
        assert picture.individual == truth.who(number, picture.time) and (stay.tag or number in truth.labels)
    if not named:
        return
    social.export_gbi(wanted, folder / "gbi.csv")
    assert sorted([name for name in row if row[name] == "1"] for row in table(folder / "gbi.csv")) == sorted(flocks)
    social.export_network(wanted, folder / "birds.graphml")
    edges = networkx.read_graphml(folder / "birds.graphml").edges(data="together")
    assert {tuple(sorted(pair)): both for *pair, both in edges} == Counter(
        pair for own in flocks for pair in combinations(own, 2)
    )
    captures = find_captures(wanted, 1, [])
    mark.export_mark(wanted, captures, folder / "mark.csv")
    first = captures.occasions.days[0][0]
    assert {
        (row["individual"], first + timedelta(step))
        for row in table(folder / "mark.csv")
        for step, met in enumerate(row["ch"])
        if met == "1"
    } == {(name, truth.day(start)) for start, _, _, name in named}
    secr.export_secr(wanted, captures, folder)
    lines = [line.split() for line in (folder / "captures.txt").read_text().splitlines() if line[0] != "#"]
    assert {(bird, first + timedelta(int(occasion) - 1), station) for _, bird, occasion, station, *_ in lines} == {
        (name.replace(" ", "-"), truth.day(start), station) for start, _, station, name in named
    }
    if cameras := {stay.station for stay in truth.stays if stay.pictures}:
        camtrap.export_camtrap(wanted, folder, "Parus major", "me")
        events = [row for row in table(folder / "observations.csv") if row["observationLevel"] == "event"]
        assert Counter(row["individualID"] or UNKNOWN for row in events) == Counter(
            name for _, _, station, name in visits if station in cameras
        )


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    study = make_study(tmp_path_factory.mktemp("record") / "study")
    for number, station in enumerate(STATIONS):
        add_station(study, station, latitude=50 + number / 100, longitude=8)
    dashboard = Dashboard(study)
    return dashboard, TestClient(make_app(dashboard), "http://127.0.0.1")


def _open_in(dashboard, zone):
    dashboard.study.store.dispose()
    dashboard.__init__(with_settings(dashboard.study, timezone=zone))
    return dashboard.study


@settings(max_examples=10, suppress_health_check=list(HealthCheck))
@given(
    bursts=st.dictionaries(
        st.tuples(st.sampled_from(STATIONS), st.sampled_from(MOMENTS)), a_burst, min_size=2, max_size=4
    ),
    steps=st.lists(a_step, min_size=4, max_size=12),
    zone=st.sampled_from(ZONES),
    order=st.randoms(use_true_random=False),
)
def test_everything_agrees_with_the_reference_and_undoing_restores_it(served, bursts, steps, zone, order):
    (dashboard, client), changes, fresh = served, {}, count(1)
    with dashboard.study.store.begin() as connection:
        for emptied in (own for own in reversed(schema.metadata.sorted_tables) if own is not schema.stations):
            connection.execute(emptied.delete())
    study = _open_in(dashboard, zone)
    stays = _send_bursts(study, bursts)

    def truth():
        return Reference(stays, changes, study.zone)

    for kind, key, other, day, pick in steps:
        digest_days(study)  # So that each change has digests to put out of date.
        if kind == "zone":
            study = _open_in(dashboard, ZONES[pick % len(ZONES)])
        elif kind == "undo" and changes:
            note(f"Undo number {pick} of {changes}")
            undo(study, number := sorted(changes)[pick % len(changes)])
            del changes[number]
        else:
            with contextlib.suppress(RinglessError):
                with changing(study) as change:
                    facts = _do(change, truth(), kind, key, other, day, pick, fresh)
                changes |= {change.number: facts} if change.number else {}
    _check_exports(study, truth(), study.folder.parent)
    _check_pages(dashboard, client, truth())
    for number in order.sample(sorted(changes), len(changes)):
        note(f"Undo {number} of {changes}")
        undo(study, number)
        del changes[number]
        _check_pages(dashboard, client, truth())
    _check_exports(study, truth(), study.folder.parent)
    with study.store.connect() as connection:
        for emptied in (schema.aliases, schema.tags, schema.moves, schema.labels):
            assert connection.execute(emptied.select()).all() == []
