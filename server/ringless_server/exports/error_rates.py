"""How often a bundle's re-identification run is wrong."""

from collections import Counter
from collections.abc import Iterator
from copy import replace
from pathlib import Path
from typing import Literal, NamedTuple

from ringless_models.metrics.calibration import Calibration
from ringless_models.metrics.rate import Rate
from ringless_server.datasets.sight import labelled_pictures
from ringless_server.datasets.voice import candidates, night_of
from ringless_server.db.changed_days import UNDATED
from ringless_server.evidence.names import SOURCES
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.registry.provenance import read_provenance
from ringless_server.registry.training_files import TrainingFile
from ringless_shared.io.tables import write_table
from ringless_shared.records import NOT_OURS, UNKNOWN

type What = Literal["visits", "calls"]

_OUTCOMES = {
    "known birds": ("named rightly", "named wrongly", "called unknown"),
    "strangers": ("named wrongly", "called unknown"),
}
_UNSEEN, _CALIBRATION = "unseen days", "calibration"


class ErrorRow(NamedTuple):
    bundle: str
    what: What
    birds: str
    outcome: str
    count: int  # type: ignore[assignment]
    of: int
    share: float
    low: float
    high: float
    measured_on: str


def _tested(wanted: ExportFilter, bundle: BundleUnderTest) -> Iterator[tuple[What, str, str]]:
    """The truth and the answer, for visits and calls on days on which the bundle did not learn from that bird."""
    study, names = wanted.study, wanted.names

    def pictures(as_of: float) -> list[TrainingFile]:
        return [picture.as_training_file(study, "training") for picture in labelled_pictures(study, as_of)[0]]

    def calls(as_of: float) -> list[TrainingFile]:
        return [call.as_training_file(study, "training") for call in candidates(study, as_of)]

    parts = {"visits": ("sight", bundle.manifest.sight, pictures), "calls": ("voice", bundle.manifest.voices, calls)}
    learnt = {
        what: {(names(file.individual or ""), file.day) for file in bundle.training_files(part, offered)}
        if has
        else set()
        for what, (part, has, offered) in parts.items()
    }
    for day in (day for day in replace(wanted, sources=SOURCES).days() if day.day != UNDATED):
        for visit in day.visits:
            truth, track = visit.who, visit.answer
            is_test = truth.is_named and truth.source != "model"
            if track and is_test and (truth.bird, day.day.toordinal()) not in learnt["visits"]:
                yield "visits", truth.bird, names(track.individual)
        for call in day.calls:
            truth = day.identify(call.label or UNKNOWN, "person")
            if call.individual and truth.is_named and (truth.bird, night_of(study, call)) not in learnt["calls"]:
                yield "calls", truth.bird, names(call.individual)


def _strangers_named(calibrations: list[Calibration]) -> Counter[str]:
    """Of the birds that played strangers when the thresholds were set."""
    counts = Counter[str]()
    for calibration in calibrations:
        lower = [point for point in calibration.curve if point.threshold <= calibration.threshold]
        if lower and (tried := calibration.stranger_pictures):
            named = round(tried * max(lower, key=lambda point: point.threshold).strangers_accepted)
            counts.update({"named wrongly": named, "called unknown": tried - named})
    return counts


def error_rates(wanted: ExportFilter) -> Iterator[ErrorRow]:
    folder = wanted.bundle_folder
    bundle, trained = BundleUnderTest(folder, wanted.names), read_provenance(folder)
    galleries = {"visits": filter(None, [bundle.recogniser.gallery]), "calls": bundle.listener.galleries.values()}
    known = {what: {wanted.names(name) for gallery in own for name in gallery.names} for what, own in galleries.items()}
    calibrations: dict[What, list[Calibration]] = {
        # The bundle's calibration says nothing of the best answer, which has a threshold of its own.
        "visits": [trained.sight.figures.calibration] if trained.sight and wanted.bundle == folder.name else [],
        "calls": [figures.calibration for figures in trained.voice.figures] if trained.voice else [],
    }
    counts = {(what, birds): Counter[str]() for what in calibrations for birds in _OUTCOMES}
    for what, truth, said in _tested(wanted, bundle):
        named = "named rightly" if said == truth else "named wrongly"
        outcome = "called unknown" if said in (UNKNOWN, NOT_OURS) else named
        counts[what, "known birds" if truth in known[what] else "strangers"][outcome] += 1
    for (what, birds), outcomes in sorted(counts.items()):
        measured_on = _UNSEEN
        # Where every tagged bird is enrolled, no stranger can be told from the study's own records.
        if birds == "strangers" and not outcomes:
            outcomes, measured_on = _strangers_named(calibrations[what]), _CALIBRATION
        for outcome in _OUTCOMES[birds] if outcomes.total() else ():
            rate = Rate(hits=outcomes[outcome], of=outcomes.total())
            low, high = map(float, rate.interval)
            yield ErrorRow(
                str(wanted.bundle),
                what,
                birds,
                outcome,
                rate.hits,
                rate.of,
                rate.hits / rate.of,
                low,
                high,
                measured_on,
            )


def export_error_rates(wanted: ExportFilter, path: Path) -> str:
    write_table(path, ErrorRow._fields, rows := list(error_rates(wanted)))
    lines = [
        f"{row.what.capitalize()} by {row.birds}, {row.outcome}: {row.count} of {row.of}, {row.share:.1%} "
        f"({row.low:.1%} to {row.high:.1%})"
        for row in rows
    ]
    if any(row.measured_on == _UNSEEN for row in rows):
        lines.append(
            f"These are from tagged or labelled birds, on days that the bundle has not seen. They are in {path}"
        )
    else:
        lines.append("Its error rates for known birds cannot be measured: none came on a day that it has not seen.")
    if any(row.measured_on == _CALIBRATION for row in rows):
        lines.append(
            "No tagged or labelled stranger came. The strangers' rates count single pictures or calls of the birds "
            "that were held out to set the threshold, so they may be too hopeful."
        )
    return "\n".join(lines)
