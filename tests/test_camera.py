import importlib.util
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ringless_device.motion import Motion
from ringless_device.photographer import Shutter, has_room, present_tag
from ringless_shared.records import WHOLE_PICTURE
from scaffold import OTHER_TAG, TAG, a_read, stamp


def _pictures(tag_at, until, visitor=False, calm_since=None):
    shutter = Shutter(2.0)
    times = (round(step * 0.03, 2) for step in range(int(until / 0.03)))
    return [(now, why) for now in times if (why := shutter.trigger(now, tag_at(now), visitor, calm_since))]


def test_the_first_picture_is_at_once_and_the_beat_does_not_drift():
    times = [now for now, _ in _pictures(lambda now: TAG if 0.9 <= now < 200 else None, 210)]
    assert np.allclose(times, 0.9 + 2 * np.arange(100), atol=0.031)


def test_another_tag_gets_its_first_picture_at_once():
    assert _pictures(lambda now: TAG if now < 0.6 else OTHER_TAG, 3) == [(0, "tag"), (0.6, "tag"), (2.61, "tag")]


def test_untagged_visitors_and_the_odd_empty_feeder_are_photographed():
    assert _pictures(lambda _: None, 3, visitor=True) == [(0, "motion"), (2.01, "motion")]
    assert _pictures(lambda _: None, 600, calm_since=0) == [(60, "empty")]


def test_a_tag_is_present_for_a_second_and_never_across_a_reboot():
    assert present_tag(a_read(10), stamp(10.9)) == TAG
    assert present_tag(a_read(10), stamp(11.1)) is None
    assert present_tag(a_read(10, boot="c" * 32), stamp(10.1)) is None


def test_untagged_pictures_stop_before_tagged_ones_on_a_full_card():
    assert [has_room(why, 2e8, 1e9) for why in ("motion", "tag")] == [False, True]
    assert not has_room("tag", 1e7, 1e9)


def test_motion_sees_a_bird_and_forgets_new_light():
    empty, motion = np.full((96, 128), 100, np.uint8), Motion(WHOLE_PICTURE)
    bird = empty.copy()
    bird[30:60, 40:70] = 20
    views = [empty, bird, bird, empty, empty + 60]
    assert [motion.visitor(view, now) for now, view in enumerate(views)] == [False, True, True, False, True]
    assert not any(motion.visitor(empty + 60, now) for now in range(10, 30))
    assert motion.visitor(bird + 60, 30)


def test_motion_away_from_the_perch_is_ignored():
    empty, motion = np.full((96, 128), 100, np.uint8), Motion((0.5, 0, 0.5, 1))
    leaves = empty.copy()
    leaves[:, :50] = 0
    assert [motion.visitor(view, now) for now, view in enumerate([empty, leaves, leaves[:, ::-1]])] == [
        False,
        False,
        True,
    ]


def test_the_pi_camera_calls_fit_picamera2s_real_signatures():
    if not importlib.util.find_spec("picamera2"):
        pytest.skip("picamera2's source is not installed; `make test` installs it")
    from PIL import Image

    # In a process of its own, since it replaces libraries with stand-ins.
    result = subprocess.run([sys.executable, Path(__file__).with_name("picamera2_check.py")], capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    picture = Image.open(io.BytesIO(result.stdout))
    assert picture.size == (1920, 1080)
    assert np.allclose(picture.getpixel((5, 5)), (200, 100, 0), atol=3)
