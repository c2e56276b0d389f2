"""A bundle at work on sound: find the calls, and say whose they are."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ringless_models.gallery import Gallery
from ringless_models.runtime import load_runtime
from ringless_models.sound.clip import Clip
from ringless_models.sound.detector import Detector
from ringless_models.sound.scanner import Call, Scanner, scan_file
from ringless_models.sound.voice import Voice
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import bundle
from ringless_shared.records import ANY_CALL, DUET, Verdict


@dataclass(frozen=True)
class Voiced:
    """`kind` names the voice model and gallery that were used."""

    kind: str
    embedding: np.ndarray
    verdict: Verdict


class Listener:
    """With a `public_key`, the bundle must be signed by its owner. Its files are checked either way."""

    def __init__(self, folder: Path, public_key: str | None = None, threads: int = 1) -> None:
        manifest = bundle.verify(folder, public_key)
        self.name = manifest.name
        self.detector: Detector | None = None
        self.detector_sha256: str | None = None
        if manifest.detector:
            self.detector = Detector(load_runtime(folder / manifest.detector.model, threads), manifest.detector)
            self.detector_sha256 = manifest.files[manifest.detector.model].sha256
        models = {spec.model: spec for spec in manifest.voices.values()}
        shared = {model: Voice(load_runtime(folder / model, threads), spec) for model, spec in models.items()}
        self.voices = {kind: shared[spec.model] for kind, spec in manifest.voices.items()}
        self.galleries = {kind: Gallery.load(folder / spec.gallery) for kind, spec in manifest.voices.items()}

    def require(self, detector: bool, voice: bool) -> None:
        if voice and not self.voices:
            raise RinglessError(f"bundle {self.name} has no voice model. Import calls, and run `ringless retrain`.")
        if detector and self.detector is None:
            raise RinglessError(
                f"bundle {self.name} has no detector. Files already cut to one call need the cropped option."
            )

    def find(self, path: Path) -> Iterator[Call]:
        assert self.detector
        for _, calls in scan_file(self.detector, path):
            yield from calls

    def kind_of(self, clip: Clip) -> str | None:
        """Of a file that is one call: the kind that the detector hears for longest in it, if there are several."""
        if self.detector is None or list(self.voices) == [ANY_CALL]:
            return None
        scanner = Scanner(self.detector, clip.rate)
        calls = scanner.hear(clip.samples, last=True)
        return max(calls, key=lambda call: (call.end - call.start) * call.score).kind if calls else None

    def identify(self, clip: Clip, kind: str | None) -> Voiced | None:
        """Nothing for a duet, or a kind with no gallery. A call of no known kind is tried against every gallery."""
        kinds = (
            list(self.voices) if kind is None else [served for served in (kind, ANY_CALL) if served in self.voices][:1]
        )
        if kind == DUET or not kinds:
            return None
        embeddings = {voice: voice.embed(clip) for voice in {self.voices[served] for served in kinds}}
        answers = []
        for served in kinds:
            gallery, embedding = self.galleries[served], embeddings[self.voices[served]]
            answers.append(Voiced(served, embedding, gallery.verdict(gallery.scores(embedding[None])[0])))
        return max(answers, key=lambda answer: answer.verdict.score)
