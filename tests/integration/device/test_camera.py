import importlib.util
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ringless_device.daemons.motion import Motion
from ringless_device.daemons.photographer import Photographer, Shutter, has_space
from ringless_device.daemons.presence import present_tag
from ringless_device.daemons.wake_signal import WakeSignal, wake_camera
from ringless_device.hardware.camera import framed
from ringless_device.hardware.sensor import Sensor
from ringless_device.storage.journal import Journal
from ringless_server.db import schema
from ringless_shared.records import WHOLE_PICTURE
from ringless_shared.settings.station import CameraSettings
from scaffold import OTHER_TAG, TAG, a_read, a_station, rows, send, stamp


def _pictures(tag_at, until, visitor=None, calm_since=None):
    shutter = Shutter(2.0)
    times = (round(step * 0.03, 2) for step in range(int(until / 0.03)))
    return [(now, why) for now in times if (why := shutter.trigger(now, tag_at(now), visitor, calm_since))]


def test_the_first_picture_is_at_once_and_the_beat_does_not_drift():
    times = [now for now, _ in _pictures(lambda now: TAG if 0.9 <= now < 200 else None, 210)]
    assert np.allclose(times, 0.9 + 2 * np.arange(100), atol=0.031)


def test_another_tag_gets_its_first_picture_at_once():
    assert _pictures(lambda now: TAG if now < 0.6 else OTHER_TAG, 3) == [(0, "tag"), (0.6, "tag"), (2.61, "tag")]


def test_untagged_visitors_and_the_odd_empty_feeder_are_photographed():
    assert _pictures(lambda _: None, 3, visitor="motion") == [(0, "motion"), (2.01, "motion")]
    assert _pictures(lambda _: None, 600, calm_since=0) == [(60, "empty")]


def test_a_tag_is_present_for_a_second_and_never_across_a_reboot():
    assert present_tag(a_read(10), stamp(10.9)) == TAG
    assert present_tag(a_read(10), stamp(11.1)) is None
    assert present_tag(a_read(10, boot="c" * 32), stamp(10.1)) is None


def test_untagged_pictures_stop_before_tagged_ones_on_a_full_card():
    assert [has_space(why, 2e8, 1e9) for why in ("motion", "tag")] == [False, True]
    assert not has_space("tag", 1e7, 1e9)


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


class Scene:
    """A clock and a camera. A bird hops about between 10 and 15 s, and night falls at 20 s."""

    seconds = 0.0

    def now(self):
        return stamp(self.seconds)

    def glimpse(self):
        view = np.full((96, 128), 100 if self.seconds < 20 else 2, np.uint8)
        if 10 <= self.seconds < 15:
            view[30:60, int(self.seconds * 40) % 90 :][:, :30] = 200
        return view

    def capture(self):
        return b"jpeg", self.now()


def _watch(settings, folder, seconds, each=lambda now: None):
    journal, scene = Journal(folder), Scene()
    photographer = Photographer(
        settings, journal, scene, scene, Sensor(settings.pins).senses if settings.pins.sensor else None
    )
    awake = 0
    for step in range(seconds * 50):
        scene.seconds = step / 50
        each(scene.seconds)
        if scene.seconds > awake - 1e-6:
            awake = scene.seconds + photographer.step()
    journal.set_received(picture.id for picture in journal.unsent_records(999))
    return sorted(journal.unsent_files(999), key=lambda picture: picture.stamp.monotonic)


def test_a_camera_that_never_takes_its_wake_signal_does_not_hold_up_the_reader(tmp_path):
    wake_camera(tmp_path)
    signal = WakeSignal(tmp_path)
    assert not signal.wait(0)
    for _ in range(2000):
        wake_camera(tmp_path)
    assert signal.wait(0)


@pytest.mark.parametrize("role", ["tag", "motion"])
def test_an_untagged_visitor_is_photographed_on_the_beat(role, study, tmp_path):
    pictures = _watch(a_station(study, roles=role), tmp_path / "card", 19)
    assert [picture.trigger for picture in pictures] == ["motion"] * 3
    assert np.allclose(np.diff([picture.stamp.monotonic for picture in pictures]), 2, atol=0.021)


def test_an_enclosure_labels_its_bird_by_day(study, tmp_path):
    pictures = _watch(a_station(study, roles="Enclosure", individual="985.121030333183"), tmp_path / "card", 90)
    assert [picture.stamp.monotonic for picture in pictures] == pytest.approx(range(0, 20, 2), abs=0.03)
    send(study, "oak", pictures)
    labels = rows(study, schema.labels)
    assert [(row.individual, row.source) for row in labels] == [("985121030333183", "enclosure")] * len(pictures)


def test_a_sensors_briefest_pulse_takes_a_picture_and_motion_does_not(study, tmp_path, gpio):
    def pulse(now):
        if now == 3:
            gpio.pin(17).drive_high()
            gpio.pin(17).drive_low()

    pictures = _watch(a_station(study, roles="sensor", pins={"sensor": 17}), tmp_path / "card", 19, pulse)
    assert [(picture.trigger, picture.stamp.monotonic) for picture in pictures] == [("sensor", 3)]


def test_the_picture_is_turned_clockwise_and_then_cut():
    pixels = np.arange(24).reshape(4, 6)
    assert framed(pixels, CameraSettings(rotation=90, region=(0, 0, 0.5, 0.5))).tolist() == [
        [18, 12],
        [19, 13],
        [20, 14],
    ]


def test_the_pi_camera_calls_fit_picamera2s_real_signatures():
    if not importlib.util.find_spec("picamera2"):
        pytest.skip("picamera2's source is not installed; `make test` installs it")
    # In a process of its own, since it replaces libraries with stand-ins.
    result = subprocess.run([sys.executable, Path(__file__).with_name("picamera2_check.py")], capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    picture = Image.open(io.BytesIO(result.stdout))
    assert picture.size == (1920, 1080)
    assert np.allclose(picture.getpixel((5, 5)), (200, 100, 0), atol=3)
