"""Marking what stations sent back against a replay's record of who was really there."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from sqlalchemy import select

from ringless_models.gallery import Gallery
from ringless_server.db import schema
from ringless_server.evidence.names import Names
from ringless_server.registry.bundles import choose_bundle
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.tables import read_table
from ringless_shared.protocol import bundle
from ringless_shared.records import NOT_OURS, UNKNOWN, Verdict

_EARLY = 0.01
"""The truth's times are rounded, so a picture may seem to come just before its view."""


@dataclass
class Tally:
    """Each picture or visit counts once. It is wrong if any answer for it gives a wrong name."""

    known: int = 0
    nearest_right: int = 0
    named_rightly: int = 0
    named_wrongly: int = 0
    strangers: int = 0
    strangers_unknown: int = 0
    strangers_named: int = 0
    unanswered: int = 0
    ever_named: dict[str, bool] = field(default_factory=dict)
    """For each stranger. One lookalike can account for all the names that strangers got."""

    def add(self, name: str, known: bool, answers: list[tuple[float, Verdict]]) -> None:
        """Each answer comes with its weight, and the heaviest is the nearest."""
        names = {verdict.individual for _, verdict in answers} - {UNKNOWN, NOT_OURS}
        self.unanswered += not answers
        if not known:
            self.ever_named[name] = self.ever_named.get(name, False) or bool(names)
            self.strangers += 1
            self.strangers_named += bool(names)
            self.strangers_unknown += bool(answers) and not names
        else:
            self.known += 1
            self.nearest_right += bool(answers) and max(answers, key=lambda answer: answer[0])[1].nearest == name
            self.named_rightly += names == {name}
            self.named_wrongly += bool(names - {name})

    def describe(self, things: str) -> list[str]:
        def share(part: int, whole: int) -> str:
            return f"{part} ({part / whole:.1%})"

        lines = []
        if self.known:
            lines.append(
                f"{self.known} {things} of known birds: {share(self.named_rightly, self.known)} named rightly, "
                f"{share(self.named_wrongly, self.known)} named wrongly; "
                f"the nearest match was right for {share(self.nearest_right, self.known)}"
            )
        if self.strangers:
            lines.append(
                f"{self.strangers} {things} of strangers: {share(self.strangers_unknown, self.strangers)} called "
                f"unknown, {share(self.strangers_named, self.strangers)} given a name; "
                f"{sum(self.ever_named.values())} of the {len(self.ever_named)} strangers ever got one"
            )
        if self.unanswered:
            lines.append(f"{self.unanswered} of these {things} got no answer: no picture, no bundle or no bird found")
        return lines


def score_replays(study: Study, truths: list[Path], bundle_name: str | None = None) -> tuple[Tally, Tally]:
    """By picture and by visit. A bird is known if the bundle's gallery has its tag or its name."""
    folder = choose_bundle(study, bundle_name)
    manifest = bundle.verify(folder, None)
    if manifest.sight is None:
        raise RinglessError(f"bundle {manifest.name} has no sight model")
    known = set(Gallery.load(folder / manifest.sight.gallery).names) - {NOT_OURS}
    with study.store.connect() as connection:
        names = Names(connection)
    acts: dict[tuple[str, str, str], list[tuple[float, float]]] = defaultdict(list)
    for truth in truths:
        for line, row in read_table(truth, ["boot", "visit", "start", "end", "individual", "tag"]):
            try:
                start, end = (datetime.fromisoformat(row[name]).timestamp() - _EARLY for name in ("start", "end"))
            except ValueError:
                raise RinglessError(f"{truth}, line {line}: the times are not as the replay wrote them") from None
            if row["individual"]:
                aliases = row["tag"], row["individual"], names(row["tag"])
                name = next((alias for alias in aliases if alias in known), row["individual"])
                acts[row["boot"], row["visit"], name].append((start, end))

    by_picture, by_visit = Tally(), Tally()
    pictures, identifications, visits = schema.pictures, schema.identifications, schema.visits
    with study.store.connect() as connection:
        for (boot, _, name), spans in acts.items():
            start, end = min(spans)[0], max(spans)[1]
            pictured = connection.execute(
                select(pictures.c.utc, identifications.c.birds)
                .join(identifications, identifications.c.picture == pictures.c.id)
                .where(pictures.c.boot == boot, pictures.c.utc.between(start, end))
                .where(identifications.c.bundle == manifest.name)
            ).all()
            for first, last in spans:
                birds = [bird for row in pictured if first <= row.utc < last for bird in row.birds]
                by_picture.add(name, name in known, [(bird["found"], Verdict(**bird["verdict"])) for bird in birds])
            voted = connection.execute(
                select(visits).where(
                    visits.c.boot == boot, visits.c.utc.between(start, end), visits.c.bundle == manifest.name
                )
            )
            by_visit.add(
                name,
                name in known,
                [
                    (visit.pictures, Verdict(individual=visit.individual, nearest=visit.nearest, score=visit.score))
                    for visit in voted
                ],
            )
    return by_picture, by_visit
