import numpy as np
import pytest
from scipy.signal import chirp

from ringless_models.sound.clip import Clip
from ringless_models.sound.krgb import call_picture, krgb, median_equalised
from ringless_models.sound.spectrogram import call_ratios, snr
from ringless_models.training.voice.calls import mixed, stratified
from ringless_models.training.voice.kiwinet import KiwiNetRecipe
from ringless_models.training.voice.sound_shape import detector_input, infer_shape
from ringless_models.training_settings import SoundSettings, VoiceSettings

KIWI = SoundSettings(preset="kiwi").filled()


def _song(rate, low, high, syllable, count, seconds, seed, loudness=10):
    random, times = np.random.default_rng(seed), np.arange(round(syllable * rate)) / rate
    song = np.tile(np.r_[chirp(times, low, syllable, high), np.zeros(len(times))], count)
    sound = random.normal(0, 1, round(seconds * rate))
    sound[(start := random.integers(len(sound) - len(song))) : start + len(song)] += loudness * song
    return Clip((sound / 100).astype(np.float32), rate)


@pytest.mark.parametrize(
    ("low", "high", "syllable", "count", "seconds", "rate"),
    [(5000, 8500, 0.06, 12, 4, 24_000), (1200, 2400, 0.7, 18, 60, 8000)],
)
def test_band_rate_and_call_length_are_inferred(low, high, syllable, count, seconds, rate):
    shape = infer_shape(
        SoundSettings(), (_song(32_000, low, high, syllable, count, seconds, seed) for seed in range(3))
    )
    assert shape.rate == rate
    assert 0.7 * low < shape.band[0] < low and high < shape.band[1] < 1.3 * high
    assert shape.call_seconds == pytest.approx(2 * syllable * count, rel=0.2)


def test_settings_count_before_the_preset_and_the_preset_before_the_calls():
    shape = infer_shape(SoundSettings(preset="kiwi", call_seconds=20), [])
    assert (shape.rate, shape.call_seconds) == (8000, 20)
    with pytest.raises(ValueError, match="half the rate"):
        SoundSettings(preset="kiwi", band=(2000, 9000))


def test_snr_follows_loudness_and_not_gain_or_digital_silence():
    spec = detector_input(SoundSettings(rate=8000, band=(500, 3500), call_seconds=3))
    near, far, none = (_song(8000, 1200, 2400, 0.15, 10, 6, 0, loudness) for loudness in (10, 1, 0))
    padded = Clip(np.pad(far.samples * 8, 40_000), 8000)
    near, far, none, padded = (snr(call_ratios(clip, spec), spec) for clip in (near, far, none, padded))
    assert near - far == pytest.approx(20, abs=2)
    assert none < 1
    assert padded == pytest.approx(far, abs=1)


def test_the_kiwi_preset_gives_the_papers_spectrogram():
    spec = KiwiNetRecipe(VoiceSettings()).input(KIWI)
    assert (spec.rate, spec.window, spec.window - spec.hop, spec.low, spec.high) == (8000, 1024, 768, 0, 4000)
    picture = call_picture(_song(8000, 2900, 3100, 0.7, 10, 30, 0).samples, spec, (224, 224))
    assert picture.shape == (224, 224, 3)
    assert picture[..., 2].sum(1).argmax() == pytest.approx(56, abs=6), "3 kHz is a quarter from the top, and blue"


def test_the_equaliser_removes_a_steady_hum_and_keeps_the_range():
    power = np.ones((30, 9))
    power[5:12] = 100
    power[18:25, 4] = 40
    equal = median_equalised(power)
    assert equal[8, 0] == pytest.approx(equal[0, 0])
    assert equal.max() == pytest.approx(40) == equal[21, 4]


def test_krgb_runs_through_its_four_colours():
    colours = krgb(np.array([-30, -20, -14, -10, 0.0])).tolist()
    assert colours == [[0, 0, 0], [255, 0, 0], [102, 153, 0], [0, 255, 0], [0, 0, 255]]


def test_mixing_keeps_the_energy_and_uses_up_each_sites_backgrounds():
    random = np.random.default_rng(0)
    call, noise = random.normal(0, 1, 9000), random.normal(0, 0.01, 4000)
    mixture = mixed(call, noise)
    assert mixture.std() == pytest.approx(1, abs=0.03)
    assert np.corrcoef(mixture, call)[0, 1] ** 2 == pytest.approx(0.5, abs=0.03)
    partners = stratified([10, 3], 6, random)
    assert len(set(partners[:, 0])) == 6
    assert np.bincount(partners[:, 1]).tolist() == [2, 2, 2]
