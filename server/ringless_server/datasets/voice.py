"""Which calls teach the voice model, and whose they are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from sqlalchemy import Row, select

from ringless_models.sound.clip import Clip
from ringless_models.sound.files import read_clip, stretches
from ringless_models.sound.songs import Hearing, clearest, same_songs
from ringless_models.sound.spectrogram import call_snr
from ringless_models.splits import NO_DAY, Origins, spread
from ringless_models.training.voice.calls import Calls
from ringless_server.db import schema
from ringless_server.db.changed_days import NOWHERE, UNDATED
from ringless_server.evidence.names import Names
from ringless_server.evidence.observations import Call
from ringless_server.fleet.roster import EVERYONE, belongs, places_of
from ringless_server.progress import progress
from ringless_server.registry.training_files import TrainingFile, Use
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.bundle import SoundInput
from ringless_shared.records import ANY_CALL, DUET

LEAST_CALLS = 3
"""That a bird needs before it is enrolled."""

_MEASURED = 80
_MOST_PER_BIRD = 400
_MOST_BACKGROUND_SECONDS = 7200


@dataclass(frozen=True)
class Candidate:
    """`individual` is None for a call that no label and no nest speaks for."""

    row: Row
    individual: str | None
    by_nest: bool

    @property
    def kind(self) -> str:
        return self.row.kind or ANY_CALL

    def as_training_file(self, study: Study, use: Use) -> TrainingFile:
        return TrainingFile(f"media/{self.row.path}", self.individual, night_of(study, self.row), use)


def night_of(study: Study, row: Row | Call) -> int:
    """As a day number. A night spans two dates, and must not be split between training and validation."""
    night = (study.local(row.utc) - timedelta(hours=12)).date() if row.utc else row.day
    return night.toordinal() if night else NO_DAY


def nest_owner(nests: list[Row], kind: str, day: date | None) -> str | None:
    """A nest holds one pair, so a call of one sex there is that bird's."""
    return next(
        (nest.individual for nest in nests if nest.sex == kind and day and nest.first <= day <= nest.last), None
    )


def candidates(study: Study, as_of: float, group: str = EVERYONE) -> list[Candidate]:
    sounds, labels = schema.sounds, schema.call_labels
    query = select(sounds, labels.c.individual.label("label")).outerjoin(labels)
    nests, places = defaultdict(list), places_of(study, group)
    with study.store.connect() as connection:
        names = Names(connection)
        for nest in connection.execute(select(schema.nests)):
            nests[nest.station].append(nest)
        rows = connection.execute(
            query.where(schema.standing_call, sounds.c.arrived <= as_of).order_by(
                sounds.c.utc.nulls_first(), sounds.c.path
            )
        ).all()
    found = []
    for row in (row for row in rows if belongs(places, row.station, row.site)):
        # A wrong clock could put a call in another pair's season.
        day = None if row.synchronised is False else row.day
        owner = row.label or nest_owner(nests[(row.station or "").casefold()], row.kind or ANY_CALL, day)
        identity = names.identify(owner, "person", day or UNDATED, row.station or NOWHERE) if owner else None
        found.append(Candidate(row, identity.bird if identity and not identity.flag else None, row.label is None))
    return found


def clip_of(study: Study, row: Row) -> Clip:
    return read_clip(study.media / row.path, row.start or 0, row.end)


def some_clips[Source](
    sources: list[Source], groups: list[str], read: Callable[[Source], Iterable[Clip]]
) -> Iterator[Clip]:
    """Enough to measure what the study's calls are like."""
    for index in spread(np.array(groups), _MEASURED):
        with suppress(RinglessError):
            yield from read(sources[index])


def hearing_of(row: Row, song: str | None) -> Hearing:
    start = row.utc + (row.start or 0) if row.utc and row.synchronised is not False else None
    return Hearing(row.station, start, (row.end or row.seconds) - (row.start or 0), song)


def choose(
    study: Study, found: list[Candidate], spec: SoundInput, least_snr: float
) -> tuple[list[Candidate], list[str]]:
    """The calls to learn from, and what to say of the labelled ones that are left out.

    A call that is louder at another recorder is that recorder's, even where nobody is known to live.
    """
    left_out = Counter({"are duets": sum(call.kind == DUET and call.individual is not None for call in found)})
    found, snrs = [call for call in found if call.kind != DUET], []
    for call in progress(found, "Measuring calls", len(found)):
        try:
            snrs.append(call_snr(clip_of(study, call.row), spec) if call.row.snr is None else call.row.snr)
        except RinglessError:
            snrs.append(-np.inf)

    def alike(first: int, second: int) -> bool:
        call, other = found[first], found[second]
        return call.kind == other.kind and (call.by_nest or other.by_nest or call.individual == other.individual)

    songs = [
        call.row.song and (call.row.song if call.by_nest else f"{call.individual}/{call.row.song}") for call in found
    ]
    hearings = [hearing_of(call.row, song) for call, song in zip(found, songs, strict=True)]
    best = clearest(same_songs(hearings, alike), np.array(snrs))
    chosen = []
    for index, call in enumerate(found):
        if call.individual is None:
            continue
        if snrs[index] == -np.inf or not (study.media / call.row.path).exists():
            left_out["are missing or damaged"] += 1
        elif best[index] != index and (call.by_nest or found[best[index]].individual == call.individual):
            left_out["were clearer on another recorder"] += 1
        elif snrs[index] < least_snr:
            left_out[f"are under {least_snr:g} dB above the noise"] += 1
        else:
            chosen.append(call)
    kept = []
    for name in sorted({str(call.individual) for call in chosen}):
        own = [call for call in chosen if call.individual == name]
        kept += [own[index] for index in spread(np.array([str(call.row.day) for call in own]), _MOST_PER_BIRD)]
    return kept, [f"Left out {count} labelled calls that {why}." for why, count in left_out.items() if count]


def backgrounds(study: Study, as_of: float, seconds: float) -> dict[str, list[Clip]]:
    """For each site, or station, stretches of about `seconds`. Two hours are shared among them."""
    sounds = schema.sounds
    query = select(sounds).where(sounds.c.purpose == "background", sounds.c.arrived <= as_of).order_by(sounds.c.id)
    sites = defaultdict(list)
    with study.store.connect() as connection:
        for row in connection.execute(query):
            sites[(row.site or row.station).casefold()].append(row)
    found: dict[str, list[Clip]] = defaultdict(list)
    for site, rows in sorted(sites.items()):
        most = max(1, round(_MOST_BACKGROUND_SECONDS / len(sites) / seconds))
        for row in rows[:most]:
            try:
                for _, (_, clip) in zip(
                    range(-(-most // len(rows))), stretches(study.media / row.path, seconds), strict=False
                ):
                    found[site].append(clip)
            except RinglessError:
                continue
    return dict(found)


def as_calls(study: Study, chosen: list[Candidate], noise: dict[str, list[Clip]]) -> Calls:
    rows = [call.row for call in chosen]
    origins = Origins(
        individuals=np.array([call.individual for call in chosen]),
        days=np.array([night_of(study, row) for row in rows]),
        stations=np.full(len(rows), ""),
        times=np.array([row.utc or np.nan for row in rows]),
    )
    return Calls(
        clip=lambda index: clip_of(study, rows[index]),
        files=[f"media/{row.path}" for row in rows],
        kinds=np.array([call.kind for call in chosen]),
        sites=np.array([(row.site or row.station or "").casefold() for row in rows]),
        origins=origins,
        backgrounds=noise,
    )
