"""Showing that a bundle computes on a station what it computed on the server.

Processors round int8 arithmetic differently. The rounding matters least on the kind of input that a network was
quantised for, so a model is judged on several real crops or calls. A synthetic probe stands in where there are none.
"""

import io
from collections.abc import Sequence

import numpy as np
import soundfile
from PIL import Image

from ringless_models.sound.clip import Clip
from ringless_models.sound.detector import BLOCK
from ringless_models.sound.listener import Listener
from ringless_models.sound.spectrogram import call_ratios
from ringless_models.vision.preprocessing import GREY, shrink
from ringless_models.vision.recogniser import Recogniser
from ringless_models.vision.sight import cut_out
from ringless_shared.protocol.bundle import SoundInput
from ringless_shared.protocol.orders import Samples, SelfTest

USUAL_PROBE = np.random.default_rng(0).bytes(768).hex()
LEAST_SAMPLES = 3

SAMPLE_TOLERANCE = 0.5
"""Of the distance between two samples' outputs. A network that answers everything alike is off by 0.7 or more."""

_PROBE_TOLERANCE = 0.7
"""Of the outputs' spread. Two int8 code paths differ by up to 0.35 of it, and two networks by 1 or more."""

_KEPT = 256
_FRAME = 320, 240

type Outputs = list[float]


def probe_picture(probe: str, size: tuple[int, int]) -> Image.Image:
    return Image.frombytes("RGB", (16, 16), bytes.fromhex(probe)).resize(size, Image.Resampling.BICUBIC)


def probe_sound(probe: str, rate: int, band: tuple[float, float], seconds: float) -> np.ndarray:
    """A whistle that wanders over the band through the middle half of some hiss."""
    pattern, times = np.frombuffer(bytes.fromhex(probe), np.uint8), np.linspace(0, 1, round(rate * seconds))
    pitch = np.interp(times, np.linspace(0, 1, 32), band[0] + (band[1] - band[0]) * pattern[:32] / 255)
    whistle = 0.2 * np.sin(2 * np.pi * np.cumsum(pitch) / rate) * (np.abs(times - 0.5) < 0.25)
    # This generator's stream is the same in every release of numpy.
    return (whistle + np.random.RandomState(pattern[:4].tolist()).normal(0, 0.01, len(times))).astype(np.float32)


def _some(values: np.ndarray, most: int = _KEPT) -> Outputs:
    return [round(float(value), 5) for value in values.ravel()[:: 1 + values.size // most]]


def _decoded(call: bytes) -> Clip:
    return Clip(*soundfile.read(io.BytesIO(call), dtype="float32"))


def _detect(listener: Listener, clip: Clip) -> np.ndarray:
    assert listener.detector
    return listener.detector.logits(call_ratios(clip, listener.detector.spec.input)[:, :BLOCK])


def _embed_call(listener: Listener, kind: str, clip: Clip) -> np.ndarray:
    embedding = listener.voices[kind].embed(clip)
    listener.galleries[kind].scores(embedding[None])  # A gallery that does not fit its model fails here.
    return embedding


def _embed_crop(recogniser: Recogniser, crop: Image.Image) -> np.ndarray:
    assert recogniser.sight and recogniser.gallery
    embedding = recogniser.sight.embed(cut_out(crop, None, recogniser.sight.spec.input, False))
    recogniser.gallery.scores(embedding[None])
    return embedding


def _in_a_frame(crop: Image.Image, place: float) -> Image.Image:
    """`place` runs from 0 at the left to 1 at the right."""
    frame, bird = Image.new("RGB", _FRAME, GREY), shrink(crop, 128, 128)
    frame.paste(bird, (round(place * (frame.width - bird.width)), (frame.height - bird.height) // 2))
    return frame


def answers(recogniser: Recogniser | None, listener: Listener | None, probe: str) -> dict[str, Outputs]:
    """Some of each model's outputs. Their names and order are those of self-test format 1."""
    outputs, picture = {}, probe_picture(probe, _FRAME)
    if listener:

        def whistle(spec: SoundInput) -> Clip:
            return Clip(probe_sound(probe, spec.rate, (spec.low, spec.high), 2 * spec.call_seconds), spec.rate)

        if listener.detector:
            outputs["detector"] = _detect(listener, whistle(listener.detector.spec.input))
        for kind, voice in listener.voices.items():
            outputs[f"voice for {kind}"] = _embed_call(listener, kind, whistle(voice.spec.input))
    if recogniser and recogniser.finder:
        outputs["finder"] = np.concatenate([output.ravel() for output in recogniser.finder.outputs(picture)])
    if recogniser and recogniser.sight:
        outputs["sight model"] = _embed_crop(recogniser, picture)
    return {model: _some(values) for model, values in outputs.items()}


def sample_outputs(
    recogniser: Recogniser | None, listener: Listener | None, samples: Samples
) -> dict[str, list[Outputs]]:
    """Some of each model's outputs for each sample, for the models that have enough samples."""
    outputs: dict[str, list[Outputs]] = {}
    if listener:
        clips = {kind: [_decoded(call) for call in calls] for kind, calls in samples.calls.items()}
        if listener.detector:
            # Calls differ in length, and the outputs must not.
            outputs["detector"] = [
                _some(np.resize(_detect(listener, clip), 128)) for of_a_kind in clips.values() for clip in of_a_kind
            ]
        for kind in listener.voices.keys() & clips.keys():
            outputs[f"voice for {kind}"] = [_some(_embed_call(listener, kind, clip)) for clip in clips[kind]]
    crops = [Image.open(io.BytesIO(crop)) for crop in samples.crops]
    if recogniser and (finder := recogniser.finder):
        frames = map(_in_a_frame, crops, np.linspace(0, 1, len(crops)))
        outputs["finder"] = [
            [value for output in finder.outputs(frame) for value in _some(output, _KEPT // 4)] for frame in frames
        ]
    if recogniser and recogniser.sight:
        outputs["sight model"] = [_some(_embed_crop(recogniser, crop)) for crop in crops]
    return {model: rows for model, rows in outputs.items() if len(rows) >= LEAST_SAMPLES}


def disagreement(expected: Sequence[Outputs], found: Sequence[Outputs]) -> float:
    """The median sample's error, as a share of the distance between two samples, or of a lone probe's spread."""
    wanted, got = np.array(expected), np.array(found)
    if wanted.shape != got.shape or not np.isfinite(got).all():
        return np.inf
    scale = wanted.std()
    if len(wanted) > 1:
        # Samples that happen to be alike must not turn rounding into a fault.
        scale = max(np.sqrt(2 * wanted.var(0, ddof=1).mean()), scale / 4)
    return float(np.median(np.sqrt(np.square(got - wanted).mean(1))) / (scale + 1e-4))


def failing_models(test: SelfTest | None, recogniser: Recogniser | None, listener: Listener | None) -> list[str]:
    """Those that answer otherwise than on the server. With no `test`, each model need only run."""
    on_probe = answers(recogniser, listener, test.probe if test else USUAL_PROBE)
    if test is None:
        return []
    fails = {
        model: disagreement([test.outputs[model]], [on_probe[model]]) > _PROBE_TOLERANCE
        for model in on_probe.keys() & test.outputs.keys()
    }
    if test.samples:
        on_samples = sample_outputs(recogniser, listener, test.samples)
        for model in on_samples.keys() & test.samples.outputs.keys():
            fails[model] = disagreement(test.samples.outputs[model], on_samples[model]) > SAMPLE_TOLERANCE
    return sorted(model for model, failed in fails.items() if failed)
