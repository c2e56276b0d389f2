import numpy as np
import pytest

from constructed.short_calls import RATE, short_call
from ringless_models.gallery import Gallery
from ringless_models.sound.clip import Clip
from ringless_models.sound.spectral import FEATURES, spectral_features
from ringless_models.sound.spectrogram import call_snr
from ringless_models.splits import Origins
from ringless_models.training.voice.sound_shape import detector_input, infer_shape, voice_input
from ringless_models.training.voice.spectral import SpectralRecipe
from ringless_models.training_settings import SoundSettings, VoiceSettings

SHAPE = SoundSettings(rate=24_000, band=(200, 9000), call_seconds=0.1)


def test_a_call_that_fills_its_clip_is_not_taken_for_the_noise():
    assert call_snr(short_call(600, 3000, 0.1, 0), detector_input(SHAPE)) > 20
    hiss = Clip(np.random.default_rng(0).normal(0, 0.1, RATE // 10).astype("f"), RATE)
    assert call_snr(hiss, detector_input(SHAPE)) < 6


def test_the_band_and_length_are_found_from_calls_that_fill_their_clips():
    shape = infer_shape(SoundSettings(), (short_call(600, 3000, 0.15, seed) for seed in range(4)))
    assert shape.band[0] < 600 and 5500 < shape.band[1] < 9000
    assert shape.call_seconds == pytest.approx(0.15, abs=0.02)
    assert voice_input(shape).rate / voice_input(shape).window < 600 / 4, "the harmonics are told apart"


def test_the_measurements_follow_the_bird_and_not_the_gain_or_the_margin():
    def measure(clip):
        return spectral_features(clip, voice_input(SHAPE))

    tight = short_call(600, 3000, 0.1, 0)
    assert measure(Clip(tight.samples / 100, RATE)) == pytest.approx(measure(tight), abs=1e-3)
    padded, other = short_call(600, 3000, 0.1, 0, margin=1), short_call(750, 4000, 0.1, 0)
    assert np.linalg.norm(measure(padded) - measure(tight)) < np.linalg.norm(measure(other) - measure(tight)) / 1.5


@pytest.mark.parametrize("samples", [np.zeros(RATE), np.ones(1), np.zeros(100), np.eye(1, RATE * 30, 999)[0]])
def test_silence_and_clicks_give_finite_measurements(samples):
    features = spectral_features(Clip(samples.astype("f"), RATE), voice_input(SHAPE))
    assert features.shape == (FEATURES,) and np.isfinite(features).all()


def test_a_steady_voice_must_be_matched_more_closely_than_a_variable_one(tmp_path):
    random, birds = np.random.default_rng(0), np.repeat(["loose", "middling", "steady"], 200)
    voices = random.normal(0, 1, (3, 60))
    calls = np.repeat(voices, 200, 0) + random.normal(0, 1, (600, 60)) * np.repeat([1.2, 1, 0.3], 200)[:, None]
    SpectralRecipe(VoiceSettings()).gallery(calls, Origins(birds, *np.zeros((3, 600)))).save(tmp_path / "gallery.npz")
    gallery = Gallery.load(tmp_path / "gallery.npz")
    # Each of these is as far from a bird as a loose bird's own calls are.
    near_loose, near_steady = (gallery.scores(voice + random.normal(0, 1.2, (50, 60))) for voice in voices[::2])
    own = gallery.scores(voices[2] + random.normal(0, 0.3, (50, 60)))
    assert (near_steady.argmax(1) == 2).all()
    assert near_steady.max() < np.quantile(near_loose.max(1), 0.1) < own.max(1).min()
