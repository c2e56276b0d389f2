"""`ringless enrol`: new birds join the gallery with no training."""

import time
from collections import Counter
from pathlib import Path

import numpy as np

from ringless_models.gallery import HELD_BACK, Gallery
from ringless_models.sound.listener import Listener
from ringless_models.splits import Origins
from ringless_models.vision.recogniser import Recogniser
from ringless_server.datasets.sight import LEAST_PER_BIRD, cut_crops, labelled_pictures
from ringless_server.datasets.voice import as_calls, candidates, choose
from ringless_server.evidence.names import Names
from ringless_server.fleet.roster import EVERYONE
from ringless_server.registry.provenance import TrainedSight, TrainedVoice, inherit
from ringless_server.registry.training_files import TrainingFiles, read_seen, write_seen
from ringless_server.study.folder import Study
from ringless_server.training.release import drafting, release
from ringless_shared.errors import RinglessError, TooLittleData
from ringless_shared.records import ANY_CALL

_MOST_PER_BIRD = 100
LEAST_CALLS = 3


def _join(file: Path, embeddings: np.ndarray, origins: Origins, discount: float) -> None:
    for own in (file, *file.parent.glob(f"{HELD_BACK}{file.name}")):
        gallery = Gallery.load(own)
        gallery.joined(gallery.of(embeddings, origins.individuals, origins.days), discount).save(own)


def _note_seen(draft: Path, part: str, more: list[TrainingFiles]) -> None:
    if (before := read_seen(draft, part)) is not None:
        write_seen(draft, part, before + more)


def _known(study: Study, *galleries: Gallery) -> set[str]:
    with study.store.connect() as connection:
        names = Names(connection)
    return {names(name) for gallery in galleries for name in gallery.names}


def _by_sight(
    study: Study, group: str, folder: Path, draft: Path, made: TrainedSight, notes: list[str]
) -> TrainedSight:
    recogniser = Recogniser(folder)
    sight, gallery = recogniser.sight, recogniser.gallery
    assert sight and gallery
    if gallery.biases is not None:
        raise TooLittleData("a vgg19 model has a fixed set of birds. Run `ringless retrain`.")
    known = _known(study, gallery)
    new = [one for one in labelled_pictures(study, time.time(), group)[0] if one.individual not in known]
    data = cut_crops(new, Counter(), recogniser.finder, sight.spec.input, sight.spec.masked, _MOST_PER_BIRD, study.work)
    if not data.pictures:
        raise TooLittleData(" ".join([f"no new bird has {LEAST_PER_BIRD} labelled pictures.", *data.notes]))
    _join(
        draft / sight.spec.gallery,
        sight.embed_all(data.crops),
        data.origins,
        made.figures.calibration.newcomer_discount,
    )
    _note_seen(draft, "sight", [one.seen(study, "enrolment") for one in data.pictures])
    counts = Counter(one.individual for one in data.pictures)
    notes += [*(f"Enrolled {name} from {count} pictures." for name, count in counts.items()), *data.notes]
    return made.model_copy(update={"enrolled": made.enrolled | counts})


def _by_voice(
    study: Study, group: str, folder: Path, draft: Path, made: TrainedVoice, notes: list[str]
) -> TrainedVoice:
    listener, spec = Listener(folder), next(iter(made.specs.values())).input
    known = _known(study, *listener.galleries.values())
    found = [one for one in candidates(study, time.time(), group) if one.individual not in known or one.by_nest]
    chosen, left_out = choose(study, found, spec, study.settings.voice.least_snr)
    chosen = [one for one in chosen if one.individual not in known]
    enrolled = Counter[str]()
    for figures in made.figures:
        for kind in figures.kinds:
            # As in identifying, a gallery of calls of no kind serves the kinds that have none.
            own = [one for one in chosen if kind == (one.kind if one.kind in made.specs else ANY_CALL)]
            counts = Counter(one.individual for one in own)
            if own := [one for one in own if counts[one.individual] >= LEAST_CALLS]:
                calls = as_calls(study, own, {})
                embeddings = np.stack([listener.voices[kind].embed(calls.clip(one)) for one in range(len(calls))])
                _join(
                    draft / made.specs[kind].gallery, embeddings, calls.origins, figures.calibration.newcomer_discount
                )
                _note_seen(draft, "voice", [one.seen(study, "enrolment") for one in own])
                enrolled.update(calls.origins.individuals.tolist())
    if not enrolled:
        kinds = " or ".join(made.specs)
        raise TooLittleData(" ".join([f"no new bird has {LEAST_CALLS} labelled calls of the kind {kinds}.", *left_out]))
    notes += [f"Enrolled {name} from {count} calls." for name, count in enrolled.items()]
    return made.model_copy(update={"enrolled": made.enrolled | enrolled})


def enrol(study: Study, group: str = EVERYONE) -> tuple[Path, list[str]]:
    with drafting(study) as draft:
        made = inherit(study, draft, group)
        folder = study.bundles / str(made.parent)
        notes, obstacles = list[str](), []
        for part, add in (("sight", _by_sight), ("voice", _by_voice)):
            try:
                if model := getattr(made, part):
                    made = made.model_copy(update={part: add(study, group, folder, draft, model, notes)})
            except TooLittleData as error:
                obstacles.append(str(error))
        if not notes:
            nothing = "there is no sight or voice model to enrol birds with. Run `ringless retrain`."
            raise RinglessError(" Also, ".join(obstacles) or nothing)
        return release(study, draft, made), notes
