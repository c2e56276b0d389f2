"""Calls that the constructed models cannot mistake: each bird pulses a chord of its own, males high and females low.

Birds 1 to 25 and 100 to 125 all have different chords. Those with odd numbers are males.
"""

from functools import partial

import numpy as np

from ringless_models.training_settings import SoundSettings
from ringless_server.demo import night
from ringless_server.demo.singing import CALL_SECONDS, RATE

SHAPE = SoundSettings(rate=RATE, band=(300, 3900), call_seconds=CALL_SECONDS)
"""The constructed detector takes the lower half of this band for females, and the upper half for males."""

UNSTEADY = range(7, 13)
"""Half of these birds' calls have a stray note. Ringless calls the weakest tenth of known calls unknown, and the
stray notes keep that threshold well below the other birds' scores."""

_NOTES = 13
# No two of these chords have more than one note in common.
_CHORDS = [(np.array(chord) + shift) % _NOTES for chord in ((0, 2, 7), (0, 1, 4)) for shift in range(_NOTES)]
_BEAT = 0.3


def sing(bird, random):
    chord = _CHORDS[bird % 100 // 2 + (_NOTES if bird >= 100 else 0)]
    if bird in UNSTEADY and random.random() < 0.5:
        chord = [*chord, random.choice(np.setdiff1d(range(_NOTES), chord))]
    times = np.arange(round((CALL_SECONDS - _BEAT / 4) * RATE)) / RATE
    pitches = (2280 if bird % 2 else 420) + 125 * np.array(chord)
    pulses = np.sin(np.pi * np.minimum(1, times % _BEAT / (0.75 * _BEAT))).clip(0) ** 0.5
    call = np.sin(2 * np.pi * pitches[:, None] * times).sum(0) * pulses
    return 3 * call / call.std()


record = partial(night.record, sing=sing)
record_night = partial(night.record_night, sing=sing)
