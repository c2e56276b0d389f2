"""Measuring a study's candidates against each other, and writing out the best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ringless_models.gallery import HELD_BACK, Gallery
from ringless_models.metrics.answers import Answers
from ringless_models.metrics.comparison import Measured, advantage, earns_its_place, paired, plainly_losing
from ringless_models.metrics.identity_figures import Compared, IdentityFigures, naming_of
from ringless_models.metrics.rate import Rate
from ringless_models.splits import Split, still_untrained
from ringless_models.training.candidate import Candidate, Learnt
from ringless_models.training.identity import CalibrationRun, Start, calibration_run, fit_fixed, train_network
from ringless_shared.protocol.bundle import SightSpec, VoiceSpec


@dataclass(frozen=True)
class Chosen[Spec: SightSpec | VoiceSpec]:
    """The files lie in `folder`. `specs` are by kind. The gallery that is held back lacks the rows `held_out`."""

    folder: Path
    specs: dict[str, Spec]
    figures: IdentityFigures
    held_out: np.ndarray
    warm_started: bool


@dataclass(frozen=True)
class _Finished:
    candidate: Candidate
    learnt: Learnt

    def like(self, run: CalibrationRun) -> Measured:
        """As it would have answered with only the birds of another's calibration run, so that the two compare."""
        candidate, learnt = self.candidate, self.learnt
        birds = np.isin(candidate.origins.individuals, candidate.origins.individuals[run.training])
        gallery = candidate.gallery(learnt.network, learnt.embedded, learnt.training & birds)
        known = Answers.of(gallery, learnt.embedded, candidate.origins, learnt.split.validation & birds)
        return Measured(known, learnt.validated.strangers)

    @property
    def thoroughly(self) -> Measured:
        return Measured(self.learnt.reported.hardest, self.learnt.validated.strangers)

    @property
    def size(self) -> int:
        return self.learnt.network.int8.stat().st_size


def train_best[Spec: SightSpec | VoiceSpec](
    candidates: Sequence[Candidate[Spec]], split: Split, aim: float, start: Start | None = None
) -> Chosen[Spec]:
    """`aim` is the share of strangers that may be named. A warm start keeps the last model's recipe."""
    last = next((candidate for candidate in candidates if start and candidate.name == start.recipe), None)
    if start and last and not last.learns:
        return _deliver(_Finished(last, fit_fixed(last, last.narrowed(split), aim)), start.compared, True)
    if start and last and (held := still_untrained(split.held_out, start.trained, last.origins.days)) is not None:
        kept = last.narrowed(replace(split, training=~held, held_out=held, validation=split.validation & held))
        return _deliver(_Finished(last, train_network(last, kept, aim, start)), start.compared, True)

    finished = [
        _Finished(candidate, fit_fixed(candidate, candidate.narrowed(split), aim))
        for candidate in candidates
        if not candidate.learns
    ]
    best = max(finished, key=lambda own: own.thoroughly.merits.mean(), default=None)
    stopped: list[tuple[Candidate, CalibrationRun]] = []
    for candidate in (candidate for candidate in candidates if candidate.learns):
        run = calibration_run(candidate, own_split := candidate.narrowed(split), aim)
        if best and run and plainly_losing(run.measured, best.like(run)):
            stopped.append((candidate, run))
            continue
        finished.append(new := _Finished(candidate, train_network(candidate, own_split, aim, run)))
        if not best or earns_its_place(new.learnt.validated, best.learnt.validated, new.size < best.size):
            best = new
    assert best
    compared = [_compared(candidate, run.measured, best.like(run), True) for candidate, run in stopped]
    for other in (other for other in finished if other is not best):
        if other.candidate.learns or best.candidate.learns:
            compared.append(_compared(other.candidate, other.learnt.validated, best.learnt.validated, False))
        else:
            compared.append(_compared(other.candidate, other.thoroughly, best.thoroughly, False))
    return _deliver(best, compared, False)


def _compared(candidate: Candidate, own: Measured, chosen: Measured, stopped: bool) -> Compared:
    own, chosen = paired(own, chosen)
    return Compared(
        recipe=candidate.name,
        learns=candidate.learns,
        stopped=stopped,
        top1=own.known.top1,
        chosen_top1=chosen.known.top1,
        advantage=advantage(chosen, own) if len(own.known) else (-1, 1),
    )


def _float_top1(finished: _Finished) -> Rate:
    """On the validation days. A network's gallery is made afresh. The other recipes' are too slow to run twice."""
    candidate, learnt, validation = finished.candidate, finished.learnt, finished.learnt.split.validation
    which = validation | learnt.training if candidate.learns else validation
    embedded = candidate.embed(learnt.network.exact, which, "Testing the float file")
    gallery = candidate.gallery(learnt.network, embedded, learnt.training) if candidate.learns else learnt.gallery
    return Answers.of(gallery, embedded, candidate.origins, validation).as_recorded.top1


def whole_gallery(candidate: Candidate, learnt: Learnt) -> Gallery:
    """A recipe that trains no network fits its projection once more, with the validation days."""
    if candidate.learns:
        return learnt.gallery
    return replace(
        candidate.gallery(learnt.network, learnt.embedded, learnt.trusted), threshold=learnt.gallery.threshold
    )


def _deliver(finished: _Finished, compared: list[Compared], warm_started: bool) -> Chosen:
    """The galleries that ship take in the validation days, which are the newest."""
    candidate, learnt = finished.candidate, finished.learnt
    origins, folder, specs = candidate.origins, learnt.network.int8.parent, {}
    whole = whole_gallery(candidate, learnt)
    for number, kind in enumerate(np.unique(candidate.kinds).tolist()):
        specs[kind] = spec = candidate.spec(number)
        own = (candidate.kinds == kind) & (learnt.trusted | learnt.set_aside)
        own &= learnt.trusted | ~np.isin(origins.individuals, origins.individuals[own & learnt.trusted])
        for prefix, gallery, which in (("", whole, own), (HELD_BACK, learnt.gallery, own & ~learnt.split.held_out)):
            if which.any():
                rows = learnt.embedded.plain[which], origins.individuals[which], origins.days[which]
                (gallery.of(*rows) if gallery.biases is None else gallery).save(folder / f"{prefix}{spec.gallery}")
    names = learnt.gallery.names
    common = IdentityFigures(
        trained_on={name: int((origins.individuals[learnt.training] == name).sum()) for name in names},
        split_otherwise=learnt.split.exceptions,
        calibration=learnt.calibration,
        set_aside=[candidate.files[row] for row in np.flatnonzero(learnt.set_aside)],
        cross_validated=not candidate.learns,
        compared=compared,
    )
    naming = naming_of(learnt.reported, names, learnt.calibration.threshold, _float_top1(finished))
    return Chosen(folder, specs, candidate.figures(learnt, common, naming), learnt.split.held_out, warm_started)
