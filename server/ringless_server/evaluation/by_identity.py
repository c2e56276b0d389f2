"""Two bundles on the same visits or calls, from the files to names. It is written once for sight and for voice."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ringless_models.gallery import Gallery
from ringless_server.evaluation.judgement import MOST_CASES, Answer, answer_of, judge
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.modalities.modality import Modality
from ringless_server.progress import progress
from ringless_server.registry.decision import Finding
from ringless_shared.records import ANY_CALL, NOT_OURS, UNKNOWN

_CASES_AS_STRANGERS = 40
_MOST_STRANGERS_NAMED = 0.5


def _for_kind[Value](by_kind: dict[str, Value], kind: str) -> Value | None:
    """A gallery of calls of no kind serves the kinds that have none."""
    return by_kind.get(kind, by_kind.get(ANY_CALL))


def _galleries(modality: Modality, bundle: BundleUnderTest) -> dict[str, Gallery]:
    return {kind: Gallery.load(bundle.folder / spec.gallery) for kind, spec in modality.specs(bundle.manifest).items()}


def _by_name(modality: Modality, pair: list[BundleUnderTest]) -> Finding:
    offered, known = cache(modality.labelled), []
    fair: list[dict[str, Callable[[str, int], Gallery | None]]] = []
    for bundle in pair:
        files, specs = bundle.training_files(modality.part, offered), modality.specs(bundle.manifest)
        fair.append({kind: bundle.galleries(spec.gallery, files) for kind, spec in specs.items()})
        known.append({bundle.names(name) for own in _galleries(modality, bundle).values() for name in own.names})

    def galleries(bird: str, day: int, kind: str) -> list[Gallery]:
        return [gallery for own in fair if (choose := _for_kind(own, kind)) and (gallery := choose(bird, day))]

    cases = modality.cases(pair, lambda *case: len(galleries(*case)) == len(pair), MOST_CASES, unseen=True)
    answers: list[list[Answer]] = [[], []]
    for case in progress(cases, f"Comparing with the running {modality.part} model", len(cases)):
        if any(embeddings := case.embed()):
            for given, gallery, own in zip(
                answers, galleries(case.individual, case.day, case.kind), embeddings, strict=True
            ):
                given.append(answer_of(pair[0].names, gallery, own, case.individual, known[0] & known[1]))
    return judge(modality.part.capitalize(), modality.cases_are, answers[0], answers[1])


def _names_anyone(modality: Modality, bundle: BundleUnderTest) -> Finding | None:
    """Each bird is taken out of the gallery, and so plays a stranger.

    This needs no fair day: what a network has trained on flatters it, so failing there settles the matter.
    """
    galleries, named = _galleries(modality, bundle), []
    cases = modality.cases(
        [bundle], lambda _bird, _day, kind: bool(_for_kind(galleries, kind)), _CASES_AS_STRANGERS, unseen=False
    )
    for case in cases:
        (embeddings,), gallery = case.embed(), _for_kind(galleries, case.kind)
        assert gallery
        rest = gallery.without({name for name in gallery.names if bundle.names(name) == case.individual})
        if embeddings and len(rest.names) > (rest.biases is not None):
            named.append(rest.verdict(rest.scores(np.stack(embeddings)).mean(0)).individual not in (UNKNOWN, NOT_OURS))
    if named and np.mean(named) > max(_MOST_STRANGERS_NAMED, 2 * modality.settings.strangers_accepted):
        text = f"with each bird taken out of the gallery in turn, it gave {sum(named)} of {len(named)} another's name."
        return Finding(outcome="worse", text=f"{modality.part.capitalize()}: it names strangers: {text}")
    return None


def compare_identities(modality: Modality, old: BundleUnderTest, new: BundleUnderTest) -> Finding | None:
    def alike(galleries: bool) -> bool:
        before, after = (
            bundle.identity(
                *modality.preceding(bundle.manifest), *modality.specs(bundle.manifest).values(), galleries=galleries
            )
            for bundle in (old, new)
        )
        return before == after

    if not modality.specs(new.manifest):
        lacking = Finding(outcome="worse", text=f"It lacks the {modality.part} model that the running bundle has.")
        return lacking if modality.specs(old.manifest) else None
    if alike(galleries=True):
        return None
    finding = _by_name(modality, [old, new]) if modality.specs(old.manifest) else None
    if not (finding and finding.outcome == "worse") and (reckless := _names_anyone(modality, new)):
        return reckless
    if finding and finding.outcome == "thin" and alike(galleries=False) and not _laxer(modality, old, new):
        text = f"{modality.part.capitalize()}: the networks are the same, and only the gallery differs."
        return Finding(outcome="passed", text=text)
    return finding


def _laxer(modality: Modality, old: BundleUnderTest, new: BundleUnderTest) -> bool:
    """Whether a threshold has fallen by more than refitting to a little more data would move it."""
    before, after = _galleries(modality, old), _galleries(modality, new)
    return any(
        after[kind].threshold < gallery.threshold - 0.1 * abs(gallery.threshold) for kind, gallery in before.items()
    )
