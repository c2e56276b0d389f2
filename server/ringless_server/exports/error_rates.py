"""How often a bundle's re-identification run is wrong."""

from collections import Counter
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from ringless_models.metrics.rate import Rate
from ringless_server.datasets.sight import labelled_pictures
from ringless_server.datasets.voice import candidates, night_of
from ringless_server.db.changed_days import UNDATED
from ringless_server.evidence.day import Source
from ringless_server.evidence.visits import visits_of
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.registry.training_files import TrainingFiles
from ringless_shared.records import NOT_OURS, UNKNOWN

_MODEL: tuple[Source] = ("model",)


def _tested(choice: ExportFilter, bundle: BundleUnderTest) -> Iterator[tuple[str, str, str]]:
    """The truth and the answer, for known birds' visits and calls on days of theirs that the bundle has not seen."""
    study, names = choice.study, choice.names

    def pictures(as_of: float) -> list[TrainingFiles]:
        return [one.seen(study, "training") for one in labelled_pictures(study, as_of)[0]]

    def calls(as_of: float) -> list[TrainingFiles]:
        return [one.seen(study, "training") for one in candidates(study, as_of)]

    parts = {"visits": ("sight", bundle.manifest.sight, pictures), "calls": ("voice", bundle.manifest.voices, calls)}
    seen = {
        what: {(names(one.individual or ""), one.day) for one in bundle.seen(part, offered)} if has else set()
        for what, (part, has, offered) in parts.items()
    }
    for day in (one for one in choice.days() if one.day != UNDATED):
        visits = [one for one in visits_of(day, names, study.settings.visit_gap, _MODEL) if one.known]
        found = [("visits", one.known, one.who.name, day.day.toordinal()) for one in visits]
        found += [
            ("calls", one["label"], one["individual"], night_of(study, SimpleNamespace(**one)))
            for one in day.calls
            if one["label"] and one["individual"]
        ]
        for what, truth, said, number in found:
            if truth and truth.name != NOT_OURS and (names(truth.name), number) not in seen[what]:
                yield what, names(truth.name), names(said)


def error_rates(choice: ExportFilter) -> list[tuple[Any, ...]]:
    """Rows under ERROR_COLUMNS."""
    bundle, counts = (
        BundleUnderTest(choice.study.bundles / str(choice.bundle), choice.names),
        Counter[tuple[str, str, str]](),
    )
    galleries = {"visits": filter(None, [bundle.recogniser.gallery]), "calls": bundle.listener.galleries.values()}
    known = {what: {choice.names(name) for one in own for name in one.names} for what, own in galleries.items()}
    for what, truth, said in _tested(choice, bundle):
        outcome = (
            "called unknown" if said in (UNKNOWN, NOT_OURS) else "named rightly" if said == truth else "named wrongly"
        )
        counts[what, "known birds" if truth in known[what] else "strangers", outcome] += 1
    rows = []
    for what, birds in sorted({key[:2] for key in counts}):
        outcomes = ("named rightly", "named wrongly", "called unknown")[birds == "strangers" :]
        for outcome in outcomes:
            rate = Rate(hits=counts[what, birds, outcome], of=sum(counts[what, birds, one] for one in outcomes))
            rows.append(
                (choice.bundle, what, birds, outcome, rate.hits, rate.of, rate.share, *map(float, rate.interval))
            )
    return rows


ERROR_COLUMNS = ("bundle", "what", "birds", "outcome", "count", "of", "share", "low", "high")
