"""Showing that a bundle computes on a station what it computed on the server.

The inputs are made from a pattern and not from the study's data, of which a card must hold only its own station's.
"""

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ringless_models.vision.recogniser import Recogniser
from ringless_models.vision.sight import cut_out
from ringless_shared.protocol.bundle import SoundInput
from ringless_shared.protocol.orders import SelfTest

if TYPE_CHECKING:
    from ringless_models.sound.listener import Listener

USUAL_PROBE = np.random.default_rng(0).bytes(768).hex()
TOLERANCE = 0.35
"""Processors round int8 arithmetic differently. Another network's outputs differ by 1 or more."""

_KEPT = 256


def probe_picture(probe: str, size: tuple[int, int]) -> Image.Image:
    return Image.frombytes("RGB", (16, 16), bytes.fromhex(probe)).resize(size, Image.Resampling.BICUBIC)


def probe_sound(probe: str, rate: int, band: tuple[float, float], seconds: float) -> np.ndarray:
    """A whistle that wanders over the band through the middle half of some hiss."""
    pattern, times = np.frombuffer(bytes.fromhex(probe), np.uint8), np.linspace(0, 1, round(rate * seconds))
    pitch = np.interp(times, np.linspace(0, 1, 32), band[0] + (band[1] - band[0]) * pattern[:32] / 255)
    whistle = 0.2 * np.sin(2 * np.pi * np.cumsum(pitch) / rate) * (np.abs(times - 0.5) < 0.25)
    # This generator's stream is the same in every release of numpy.
    return (whistle + np.random.RandomState(pattern[:4].tolist()).normal(0, 0.01, len(times))).astype(np.float32)


def _heard(listener: "Listener", probe: str) -> dict[str, np.ndarray]:
    from ringless_models.sound.clip import Clip
    from ringless_models.sound.detector import BLOCK
    from ringless_models.sound.spectrogram import call_ratios

    def clip(spec: SoundInput) -> Clip:
        return Clip(probe_sound(probe, spec.rate, (spec.low, spec.high), 2 * spec.call_seconds), spec.rate)

    said = {}
    if detector := listener.detector:
        said["detector"] = detector.logits(call_ratios(clip(detector.spec.input), detector.spec.input)[:, :BLOCK])
    for kind, voice in listener.voices.items():
        said[f"voice for {kind}"] = embedding = voice.embed(clip(voice.spec.input))
        listener.galleries[kind].scores(embedding[None])
    return said


def answers(recogniser: Recogniser | None, listener: "Listener | None", probe: str) -> dict[str, list[float]]:
    """A sample of each model's outputs."""
    said, picture = _heard(listener, probe) if listener else {}, probe_picture(probe, (320, 240))
    if recogniser and recogniser.finder:
        said["finder"] = np.concatenate([one.ravel() for one in recogniser.finder.outputs(picture)])
    if recogniser and (sight := recogniser.sight) and recogniser.gallery:
        said["sight model"] = embedding = sight.embed(cut_out(picture, None, sight.spec.input, False))
        recogniser.gallery.scores(embedding[None])
    return {
        name: [round(float(one), 5) for one in values.ravel()[:: 1 + values.size // _KEPT]]
        for name, values in said.items()
    }


def differences(test: SelfTest, found: dict[str, list[float]]) -> dict[str, float]:
    """For each model that was run, as a share of the spread of its expected outputs."""
    shares = {}
    for name in found.keys() & test.outputs.keys():
        expected, got = np.array(test.outputs[name]), np.array(found[name])
        alike = expected.shape == got.shape and np.isfinite(got).all()
        shares[name] = float(np.sqrt(np.mean((got - expected) ** 2)) / (expected.std() + 1e-4)) if alike else np.inf
    return shares
