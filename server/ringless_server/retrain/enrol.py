"""`ringless enrol`: new birds join the gallery with no training."""

import time
from collections import Counter
from pathlib import Path

from ringless_models.recogniser import Recogniser
from ringless_server.bundles import choose_bundle
from ringless_server.retrain.provenance import inherit
from ringless_server.retrain.release import drafting, release
from ringless_server.retrain.sight_data import LEAST_PER_BIRD, cut_crops, labelled_pictures
from ringless_server.study import Study
from ringless_shared.errors import RinglessError

_MOST_PER_BIRD = 100


def enrol(study: Study) -> tuple[Path, list[str]]:
    with drafting(study) as draft:
        recogniser, made = Recogniser(choose_bundle(study, None)), inherit(study, draft)
        sight, gallery = recogniser.sight, recogniser.gallery
        if not (made.sight and sight and gallery):
            raise RinglessError("there is no sight model to enrol birds with. Run `ringless retrain`.")
        if gallery.biases is not None:
            raise RinglessError("a vgg19 model has a fixed set of birds. Run `ringless retrain`.")
        known = set(gallery.names)
        new = [one for one in labelled_pictures(study, time.time())[0] if one.individual not in known]
        data = cut_crops(
            new, Counter(), recogniser.finder, sight.spec.input, sight.spec.masked, _MOST_PER_BIRD, study.work
        )
        if not data.pictures:
            raise RinglessError(" ".join([f"no new bird has {LEAST_PER_BIRD} labelled pictures.", *data.notes]))
        newcomers = gallery.of(sight.embed_all(data.crops), data.origins.individuals, data.origins.days)
        gallery.joined(newcomers, made.sight.figures.calibration.newcomer_discount).save(draft / sight.spec.gallery)
        counts = Counter(one.individual for one in data.pictures)
        made = made.model_copy(
            update={"sight": made.sight.model_copy(update={"enrolled": made.sight.enrolled | counts})}
        )
        return release(study, draft, made), [
            *(f"Enrolled {name} from {n} pictures." for name, n in counts.items()),
            *data.notes,
        ]
