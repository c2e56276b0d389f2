"""Receiving a bundle. The recogniser daemon hears of it only when it is whole and verified."""

import importlib.util
import logging
import shutil
from contextlib import suppress
from pathlib import Path

from ringless_device.storage.journal import Journal
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.protocol import bundle
from ringless_shared.protocol.messages import UNREADABLE, Held, Refusal
from ringless_shared.protocol.orders import RunBundle, read_order
from ringless_shared.protocol.transfer import Chunk, receive
from ringless_shared.settings.station import StationSettings

log = logging.getLogger(__name__)

ORDER = "order.signed"
"""The newest lies in the data folder, where it outlasts a damaged journal. Each bundle has the one that brought it."""

_RUNTIMES = {".onnx": ("onnxruntime",), ".tflite": ("ai_edge_litert", "tflite_runtime")}


def bundle_folder(journal: Journal, name: str) -> Path:
    return journal.folder / "bundles" / name


def stored_order(folder: Path, settings: StationSettings) -> RunBundle | None:
    with suppress(FileNotFoundError, RinglessError):
        return read_order(RunBundle, (folder / ORDER).read_bytes(), settings)
    return None


def refuse(journal: Journal, name: str, reason: str, **notes: str | None) -> None:
    """It stands until the server gives a new order."""
    log.error("Refused bundle %s: %s", name, reason)
    notes |= {"received": None} if journal.note("received") == name else {}
    journal.set_notes(refusal=Refusal(bundle=name, reason=reason[:1000]).model_dump_json(), **notes)


def _lacking_runtime(manifest: bundle.Manifest) -> str | None:
    for suffix in {Path(name).suffix for name in manifest.files} & set(_RUNTIMES):
        if not any(map(importlib.util.find_spec, _RUNTIMES[suffix])):
            return f"its {suffix} files need {' or '.join(_RUNTIMES[suffix])}, which this station lacks"
    return None


class Updater:
    def __init__(self, journal: Journal, settings: StationSettings) -> None:
        self._journal, self._settings = journal, settings
        self._coming: tuple[bytes, RunBundle, bundle.Manifest] | None = None
        if journal.note("serial") is None and stored_order(journal.folder, settings):
            self.ordered((journal.folder / ORDER).read_bytes())

    def ordered(self, line: bytes) -> list[Held]:
        """Say how much of each file is here already, from a broken transfer or an earlier bundle."""
        journal = self._journal
        try:
            order = read_order(RunBundle, line, self._settings)
            manifest = bundle.read_manifest(order.offer, self._settings.public_key)
        except RinglessError as error:
            if journal.note("refusal") is None:
                refuse(journal, UNREADABLE, str(error))
            return []
        last, noted = stored_order(journal.folder, self._settings), int(journal.note("serial") or 0)
        if order.serial < max(noted, last.serial if last else 0):
            log.warning("Passed over an old order for bundle %s", manifest.name)
            return []
        if order != last:
            durable.write(journal.folder / ORDER, line)
        if order.serial != noted:
            running = manifest.name if journal.note("running") == manifest.name else None
            journal.set_notes(serial=str(order.serial), refusal=None, suspect=None, received=running)
        if self._is_refused(manifest.name):
            return []
        if reason := _lacking_runtime(manifest):
            refuse(journal, manifest.name, reason)
            return []
        self._coming = line, order, manifest
        self._reuse_files(manifest)
        return [held for file in manifest.files.values() for held in self.chunk(Chunk(file.sha256, 0, b""))]

    def chunk(self, chunk: Chunk) -> list[Held]:
        if self._coming is None:
            return []
        line, order, manifest = self._coming
        # A stick may have brought a newer order meanwhile.
        if self._journal.note("serial") != str(order.serial) or self._is_refused(manifest.name):
            return []
        folder = bundle_folder(self._journal, manifest.name)
        sizes = [
            receive(chunk, folder / f".{name}.part", folder / name, file.size, file.sha256)
            for name, file in manifest.files.items()
            if file.sha256 == chunk.key
        ]
        whole = all((folder / name).exists() for name in manifest.files)
        if whole and self._journal.note("received") != manifest.name:
            bundle.write_offer(folder, order.offer)
            durable.write(folder / ORDER, line)
            self._journal.set_notes(received=manifest.name, refusal=None)
        return [Held(key=chunk.key, size=min(sizes))] if sizes else []

    def _is_refused(self, name: str) -> bool:
        refusal = self._journal.note("refusal")
        return bool(refusal and Refusal.model_validate_json(refusal).bundle == name)

    def _reuse_files(self, manifest: bundle.Manifest) -> None:
        """Keep the running bundle, the one before it and the one coming, having copied what they share."""
        folder = bundle_folder(self._journal, manifest.name)
        for name, file in manifest.files.items():
            if (folder / name).exists() and durable.sha256(folder / name) != file.sha256:
                (folder / name).unlink()
            for other in folder.parent.glob(f"*/{name}"):
                if not (folder / name).exists() and durable.sha256(other) == file.sha256:
                    with durable.drafting(folder / name) as copy, other.open("rb") as source:
                        shutil.copyfileobj(source, copy)
        keep = {manifest.name, *map(self._journal.note, ("received", "trying", "running", "previous"))}
        for other in folder.parent.glob("*"):
            if other.name not in keep:
                shutil.rmtree(other)
