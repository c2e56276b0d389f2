import os
import shutil
import subprocess
import sys
import time
from ctypes.util import find_library

import numpy as np
import pytest
import soxr

from ringless_device.daemons.health import heartbeat
from ringless_device.daemons.recorder import Recorder
from ringless_device.hardware.microphone import Block, MicrophoneFault, SoundCard
from ringless_device.storage.journal import NEW, Journal
from ringless_models.sound.files import read_clip
from ringless_server.fleet.credentials import add_station
from ringless_shared.settings import files as settings
from ringless_shared.settings.station import MicrophoneSettings, StationSettings
from scaffold import stamp, wait_for

RATE = 44_100
ALWAYS = {"roles": "listening", "microphone": {"schedule": "always", "rate": 8000}}


class Script:
    """A microphone and a clock. It plays each sound in turn; "overrun" loses a second, and the end is a stall."""

    def __init__(self, *parts):
        self.seconds, self.opened, self._blocks = 0.0, 0, self._play(parts)

    def _play(self, parts):
        lost = False
        for part in parts:
            if isinstance(part, str):
                lost, self.seconds = True, self.seconds + 1
                continue
            for samples in np.array_split(part, max(1, len(part) // 10_007)):
                block, lost = Block(samples, self.now(), lost), False
                self.seconds += len(samples) / RATE
                yield block

    def now(self):
        return stamp(self.seconds)

    def rest(self, seconds):
        self.seconds += seconds

    def open(self):
        self.opened += 1
        return RATE

    def read(self):
        if block := next(self._blocks, None):
            return block
        raise MicrophoneFault("it stopped")

    def close(self):
        pass


def _hiss(seconds):
    return np.random.default_rng(0).normal(0, 0.1, seconds * RATE).astype(np.float32)


@pytest.fixture
def record(study, tmp_path):
    def run(script, steps=1, **changes):
        config = settings.load(StationSettings, add_station(study, "gully", **ALWAYS))
        journal = Journal(tmp_path / "card")
        journal.set_notes(daemons="recorder")
        recorder = Recorder(config.model_copy(update=changes), journal, script, script, lambda: None)
        for _ in range(steps):
            recorder.step()
        return journal, journal.recordings(NEW, 99), heartbeat(journal).listening

    return run


def test_recordings_join_sample_for_sample_and_stay_on_the_card(record):
    journal, recordings, _ = record(Script(sound := _hiss(150)))
    assert [(recording.offset, recording.seconds) for recording in recordings] == [(0, 60), (60, 60), (120, 30)]
    assert [recording.stamp.monotonic for recording in recordings] == pytest.approx([0, 60, 120], abs=1e-6)
    joined = np.concatenate([read_clip(journal.path_of(recording)).samples for recording in recordings])
    assert np.abs(joined - soxr.resample(sound, RATE, 8000)).max() < 1e-4
    journal.set_received(recording.id for recording in recordings)
    assert journal.backlog()[0] == 0


def test_an_overrun_starts_a_new_take_so_that_times_stay_right(record):
    _, recordings, health = record(Script(_hiss(20), "overrun", _hiss(10)))
    assert [round(recording.stamp.monotonic, 3) for recording in recordings] == [0, 21]
    assert recordings[0].take != recordings[1].take
    assert (health.overruns, health.stalls, health.fault) == (1, 1, "it stopped")


def test_dead_silence_is_reported_and_the_stream_opened_again(record):
    script = Script(_hiss(5), np.zeros(25 * RATE, np.float32), _hiss(70))
    journal, recordings, health = record(script, steps=2)
    assert (health.silences, script.opened, len(recordings)) == (2, 2, 1)
    assert "FAULT in recorder: the microphone gives dead silence" in heartbeat(journal).describe()


def test_recording_continues_once_the_silence_ends(record):
    _, recordings, health = record(Script(np.zeros(15 * RATE, np.float32), _hiss(30)), steps=2)
    assert health.silences == 1
    assert [round(recording.seconds) for recording in recordings] == [30]


def test_a_full_card_is_counted(record):
    _, recordings, health = record(Script(_hiss(70)), reserve_mb=10**12)
    assert (recordings, health.not_recorded) == ([], 2)


@pytest.mark.skipif(not find_library("portaudio"), reason="PortAudio is not installed")
def test_portaudio_is_started_again_after_a_start_that_failed(monkeypatch):
    import sounddevice

    def refuse():
        raise sounddevice.PortAudioError("the sound system is busy")

    microphone = SoundCard(MicrophoneSettings(device="absent"), Script())
    with monkeypatch.context() as patch, pytest.raises(MicrophoneFault, match="is busy"):
        patch.setattr(sounddevice, "_initialize", refuse)
        microphone.open()
    with pytest.raises(MicrophoneFault, match="No input device matching 'absent'"):
        microphone.open()


@pytest.mark.skipif(
    not shutil.which("pulseaudio"), reason="PulseAudio, which stands in for a microphone, is not installed"
)
def test_the_real_daemon_records_a_sound_card_and_survives_its_loss(study, tmp_path):
    (tmp_path / ".asoundrc").write_text("pcm.!default { type pulse }")
    server = f"unix:{tmp_path}/pulse.sock"
    env = os.environ | {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "PULSE_SERVER": server}
    pulse = ["pulseaudio", "-n", "--exit-idle-time=-1", "-L", "module-sine-source frequency=1000"]
    pulse += ["-L", f"module-native-protocol-unix socket={tmp_path}/pulse.sock auth-anonymous=1"]
    journal = Journal(tmp_path / "card")
    options = ["--settings", add_station(study, "gully", **ALWAYS), "--data", journal.folder]
    recorder = subprocess.Popen([sys.executable, "-m", "ringless_device", "recorder", *options], env=env)

    def health():
        return heartbeat(journal).listening

    card = None
    try:
        assert "no microphone" in wait_for(lambda: health() and health().fault)
        card = subprocess.Popen(pulse, env=env)
        wait_for(lambda: health().recording)
        time.sleep(1.5)
        card.kill()
        card.wait()
        wait_for(lambda: health().stalls and not health().recording)
        card = subprocess.Popen(pulse, env=env)
        wait_for(lambda: health().recording and not health().fault)
        time.sleep(1.5)
    finally:
        for process in filter(None, (recorder, card)):
            process.terminate()
            process.wait()
    recordings = journal.recordings(NEW, 9)
    assert len({recording.take for recording in recordings}) >= 2, (
        "the minute in hand is saved at a fault, and when the daemon is stopped"
    )
    clip = read_clip(journal.path_of(max(recordings, key=lambda recording: recording.seconds)))
    assert clip.rate == 8000
    assert np.abs(np.fft.rfft(clip.samples)).argmax() / clip.seconds == pytest.approx(1000, abs=5)
