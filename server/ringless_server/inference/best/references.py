"""The cache of a bundle's reference pictures, with their features and the weights learnt from them."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout
from PIL import Image
from pydantic import TypeAdapter

from ringless_models.gallery import HELD_BACK, Gallery
from ringless_models.matching.fitting import BundleScores, fit_matcher
from ringless_models.matching.matcher import Matcher, crop_size, in_columns
from ringless_models.runtime import Runtime, load_runtime
from ringless_models.splits import Origins
from ringless_models.vision.finder import Found
from ringless_models.vision.pictures import open_picture, to_jpeg
from ringless_models.vision.recogniser import Recogniser
from ringless_models.vision.sight import cut_out
from ringless_server.datasets.sight import LEAST_PER_BIRD, Labelled, check_pictures, labelled_pictures
from ringless_server.evidence.names import Names
from ringless_server.inference.best.cache import BACKBONE_FILE, cache_of
from ringless_server.parallel import in_order
from ringless_server.progress import progress, say
from ringless_server.registry.training_files import file_in, read_training_files
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.protocol.bundle import Preprocessing

_PICTURES = "pictures.json"
_MOST_REFERENCES = 3000
_MOST_PER_BIRD = 100
_BUNDLES_KEPT = 2
_IDS = TypeAdapter(list[str])


def crop_of(picture: Image.Image, found: Found | None, recogniser: Recogniser) -> Image.Image:
    """The bird in its own proportions, with the background hidden if the bundle hides it."""
    assert recogniser.sight
    left, top, right, bottom = found.box if found else (0, 0, *picture.size)
    width, height = crop_size(right - left, bottom - top)
    shape = Preprocessing(width=width, height=height)
    return Image.fromarray(cut_out(picture, found, shape, recogniser.sight.spec.masked))


def _crop_file(folder: Path, number: int) -> Path:
    return folder / "crops" / f"{number}.jpg"


def _each[Job, Result](work: Callable[[Job], Result], jobs: Sequence[Job], what: str) -> Iterator[Result]:
    return in_order(work, progress(jobs, what, len(jobs)))


def _trained_on(study: Study, bundle: Path, known: list[str]) -> tuple[list[Labelled], dict[str, str], set[str]]:
    """The bundle's pictures whose labels still stand; by id, its name for each; and those that it only validated on."""
    files = read_training_files(bundle, "sight")
    if files is None:
        raise RinglessError("the best answer needs a bundle that lists its training pictures. Run `ringless retrain`.")
    with study.store.connect() as connection:
        names = Names(connection)
    uses, called = defaultdict(set), {}
    for file in files:
        uses[file.file].add(file.use)
        if file.individual in known:
            called[file.file, names(file.individual)] = file.individual
    pictures, then_called, validation = [], {}, set()
    for picture in labelled_pictures(study, np.inf)[0]:
        if name := called.get((file_in(study, picture.path), picture.individual)):
            pictures.append(picture)
            then_called[picture.id] = name
            if uses[file_in(study, picture.path)] == {"validation"}:
                validation.add(picture.id)
    return pictures, then_called, validation


def _prepare(study: Study, bundle: Path, recogniser: Recogniser, backbone: Runtime, folder: Path) -> None:
    sight, gallery = recogniser.sight, recogniser.gallery
    assert sight and gallery
    labelled, then_called, validation = _trained_on(study, bundle, gallery.names)
    most = min(_MOST_PER_BIRD, max(2 * LEAST_PER_BIRD, _MOST_REFERENCES // len(gallery.names)))
    data = check_pictures(labelled, Counter(), recogniser.finder, most)
    if not data.pictures:
        raise RinglessError(f"the study does not have the pictures that bundle {recogniser.name} was trained on")
    early = bundle / f"{HELD_BACK}{sight.spec.gallery}"
    held_back = Gallery.load(early) if early.exists() else None
    crops = [_crop_file(folder, row) for row in range(len(data.pictures))]
    crops[0].parent.mkdir(parents=True)

    def cut(row: int) -> np.ndarray | None:
        """Also gives the bundle's scores, where they owe nothing to this picture."""
        picture, found = data.open(row)
        crops[row].write_bytes(to_jpeg(crop_of(picture, found, recogniser)))
        if held_back is None or data.pictures[row].id not in validation:
            return None
        embedding = sight.embed(cut_out(picture, found, sight.spec.input, sight.spec.masked))
        return in_columns(held_back.scores(embedding[None]), held_back.names, gallery.names)[0]

    results = enumerate(_each(cut, range(len(crops)), "Cutting out the reference pictures"))
    scores = {row: own for row, own in results if own is not None}
    by_bundle = BundleScores(
        np.array(list(scores), int), np.reshape([*scores.values()], (-1, len(gallery.names))), gallery.threshold
    )
    individuals = np.array([then_called[picture.id] for picture in data.pictures])
    origins = Origins(individuals, data.origins.days, data.origins.stations, data.origins.times)
    aim = study.settings.sight.strangers_accepted
    fit_matcher(folder, crops, origins, gallery.names, by_bundle, backbone, aim, _each)
    (folder / _PICTURES).write_bytes(_IDS.dump_json([picture.id for picture in data.pictures]))
    for file in folder.rglob("*.*"):
        with file.open("rb+") as written:
            durable.flush(written)


def _backbone(cache: Path) -> Runtime:
    if not (cache / BACKBONE_FILE).exists():
        from ringless_models.training.matching import export_backbone  # It loads torch.

        say("Fetching the backbone for the best answer")
        export_backbone(cache / BACKBONE_FILE, progress)
    return load_runtime(cache / BACKBONE_FILE)


def _clear_out(cache: Path) -> None:
    """Caches of other formats, and of the bundles that were used longest ago."""
    bundles = sorted((path for path in cache.iterdir() if path.is_dir()), key=lambda path: -path.stat().st_mtime)
    for folder in (*bundles[_BUNDLES_KEPT:], *(path for path in cache.parent.glob("best-[0-9]*") if path != cache)):
        shutil.rmtree(folder, ignore_errors=True)


class References:
    """Prepared on first use, which takes a few tenths of a second for each picture. Later uses read the cache."""

    def __init__(self, study: Study, bundle: Path, recogniser: Recogniser) -> None:
        cache = cache_of(study)
        cache.mkdir(parents=True, exist_ok=True)
        self._folder, lock = cache / recogniser.name, FileLock(cache / "lock")
        try:
            held = lock.acquire(timeout=2)
        except Timeout:
            say("Waiting for another command, which is preparing reference pictures")
            held = lock.acquire()
        with held:
            backbone = _backbone(cache)
            if not self._opens(backbone):
                for folder in (self._folder, draft := cache / "draft"):
                    shutil.rmtree(folder, ignore_errors=True)
                _prepare(study, bundle, recogniser, backbone, draft)
                durable.move(draft, self._folder)
                self._open(backbone)
            self._folder.touch()
            _clear_out(cache)

    def _open(self, backbone: Runtime) -> None:
        self.matcher = Matcher(self._folder, backbone)
        self.pictures = _IDS.validate_json((self._folder / _PICTURES).read_bytes())

    def _opens(self, backbone: Runtime) -> bool:
        """Not if it is missing or damaged."""
        try:
            self._open(backbone)
        except (OSError, ValueError, EOFError, BadZipFile):
            return False
        return True

    def crop(self, number: int) -> Image.Image:
        return open_picture(_crop_file(self._folder, number))
