"""What the daemons show to the set-up page while a phone has it open. It lies in memory, and never on the card."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ringless_device.storage.locks import hold, is_held
from ringless_shared.frozen import Frozen
from ringless_shared.records import Region, Tag


class LastTag(Frozen):
    tag: Tag
    recorded: bool


class SoundLevel(Frozen):
    """The peak of the latest quarter second, in decibels of full scale."""

    decibels: float


class FoundBirds(Frozen):
    """`boxes` is None while the station has no finder."""

    boxes: list[Region] | None


class LiveFeed:
    def __init__(self, data: Path) -> None:
        identity = data.stat()
        self._folder = Path(f"/dev/shm/ringless-{identity.st_dev}-{identity.st_ino}")
        self.view = self._folder / "view.jpg"

    @property
    def watched(self) -> bool:
        """It ends with the page's process, however that ends."""
        return is_held(self._folder, "page")

    @contextmanager
    def watching(self) -> Iterator[None]:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(mode=0o700)
        try:
            with hold(self._folder, "page"):
                yield
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def show(self, news: bytes | LastTag | SoundLevel | FoundBirds) -> None:
        """Bytes are the camera's JPEG."""
        file = self.view if isinstance(news, bytes) else self._folder / type(news).__name__
        with suppress(OSError):  # The page has just closed, and collecting must not suffer for it.
            file.with_suffix(".part").write_bytes(news if isinstance(news, bytes) else news.model_dump_json().encode())
            file.with_suffix(".part").replace(file)

    def view_number(self) -> int | None:
        """It differs for each new view."""
        with suppress(FileNotFoundError):
            return self.view.stat().st_mtime_ns
        return None

    def latest[News: Frozen](self, kind: type[News], within_seconds: float) -> News | None:
        file = self._folder / kind.__name__
        if file.exists() and time.time() - file.stat().st_mtime <= within_seconds:
            return kind.model_validate_json(file.read_bytes())
        return None
