"""`ringless enrol`: new birds join the gallery with no training."""

from collections import Counter
from pathlib import Path

from ringless_models.gallery import HELD_BACK, Gallery
from ringless_server.db.schema import EVERYONE
from ringless_server.evidence.names import Names
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.modalities import MODALITIES
from ringless_server.modalities.modality import Modality
from ringless_server.registry.provenance import TrainedIdentifier, inherit
from ringless_server.registry.training_files import read_training_files, write_training_files
from ringless_server.study.folder import Study
from ringless_server.training.release import drafting, release
from ringless_shared.errors import RinglessError, TooLittleData


def _add(
    modality: Modality, bundle: BundleUnderTest, draft: Path, model: TrainedIdentifier
) -> tuple[TrainedIdentifier, list[str]]:
    galleries = [Gallery.load(draft / spec.gallery) for spec, _ in model.by_kind.values()]
    if galleries[0].biases is not None:
        raise TooLittleData("a vgg19 model has a fixed set of birds. Run `ringless retrain`.")
    known = {bundle.names(name) for gallery in galleries for name in gallery.names}
    newcomers, notes = modality.newcomers(bundle, known)
    for new in newcomers:
        spec, figures = model.by_kind[new.kind]
        for file in (draft / spec.gallery, *draft.glob(f"{HELD_BACK}{spec.gallery}")):
            gallery = Gallery.load(file)
            added = gallery.of(new.embeddings, new.origins.individuals, new.origins.days)
            gallery.joined(added, figures.calibration.newcomer_discount).save(file)
    if (earlier := read_training_files(draft, modality.part)) is not None:
        write_training_files(draft, modality.part, earlier + [file for new in newcomers for file in new.files])
    counts = Counter(name for new in newcomers for name in new.origins.individuals.tolist())
    notes = [*(f"Enrolled {name} from {count} {modality.things}." for name, count in counts.items()), *notes]
    return model.model_copy(update={"enrolled": model.enrolled | counts}), notes


def enrol(study: Study, group: str = EVERYONE) -> tuple[Path, list[str]]:
    with drafting(study) as draft:
        provenance, notes, obstacles = inherit(study, draft, group), list[str](), []
        with study.store.connect() as connection:
            names = Names(connection)
        for modality in (kind(study, group) for kind in MODALITIES):
            if model := modality.trained(provenance):
                try:
                    bundle = BundleUnderTest(study.bundles / str(provenance.parent), names)
                    model, more = _add(modality, bundle, draft, model)
                except TooLittleData as error:
                    obstacles.append(str(error))
                    continue
                provenance, notes = provenance.model_copy(update={modality.part: model}), notes + more
        if not notes:
            nothing = "there is no sight or voice model to enrol birds with. Run `ringless retrain`."
            raise RinglessError(" Also, ".join(obstacles) or nothing)
        return release(study, draft, provenance), notes
