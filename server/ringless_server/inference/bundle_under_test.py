"""A bundle as the gate sees it: what it may fairly be tested on, and how it then answers."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from pathlib import Path

from ringless_models.gallery import HELD_BACK, Gallery
from ringless_models.sound.listener import Listener
from ringless_models.vision.recogniser import Recogniser
from ringless_server.registry.training_files import TrainingFile, read_training_files
from ringless_shared.protocol import bundle


class BundleUnderTest:
    def __init__(self, folder: Path, names: Callable[[str], str]) -> None:
        self.folder, self.names = folder, names
        self.manifest = bundle.verify(folder, None)
        self.created = datetime.fromisoformat(self.manifest.created).timestamp() + 1

    @cached_property
    def recogniser(self) -> Recogniser:
        return Recogniser(self.folder)

    @cached_property
    def listener(self) -> Listener:
        return Listener(self.folder)

    def identity(self, *specs: object, galleries: bool = True) -> list[object]:
        """Equal for two bundles that would answer alike or, without `galleries`, that have the same networks."""
        files = [getattr(spec, part, None) for spec in specs for part in ("model", "gallery")[: 1 + galleries]]
        return [*specs, *(self.manifest.files[name].sha256 for name in files if name)]

    def training_files(self, part: str, offered: Callable[[float], Iterable[TrainingFile]]) -> list[TrainingFile]:
        """A bundle from before 0.3.0 has no list, and is taken to have trained on all that was `offered` by then."""
        listed = read_training_files(self.folder, part)
        return list(offered(self.created)) if listed is None else listed

    def galleries(self, file: str, files: list[TrainingFile]) -> Callable[[str, int], Gallery | None]:
        """For a bird and a day, the fullest gallery that owes nothing to them, if the network does not either."""
        shipped, early = Gallery.load(self.folder / file), self.folder / f"{HELD_BACK}{file}"
        held_back = Gallery.load(early) if early.exists() else None
        uses: dict[tuple[str, int], set[str]] = {}
        for used in files:
            uses.setdefault((self.names(used.individual or ""), used.day), set()).add(used.use)
        known = [set(map(self.names, gallery.names)) if gallery else set() for gallery in (shipped, held_back)]

        def fair(bird: str, day: int) -> Gallery | None:
            if (bird, day) not in uses:
                return shipped if bird in known[0] else None
            return held_back if uses[bird, day] == {"validation"} and bird in known[1] else None

        return fair
