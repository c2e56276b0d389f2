"""The recorder daemon: the microphone's sound, as minutes of FLAC that join without a gap."""

import logging
import shutil
import uuid

import numpy as np
import soxr

from ringless_device.daemons.daemon import Pulse
from ringless_device.daemons.schedule import is_due
from ringless_device.hardware.clock import Clock
from ringless_device.hardware.microphone import DEAD_LEVEL, Block, Microphone, MicrophoneFault
from ringless_device.storage.journal import Journal
from ringless_device.storage.live_feed import LiveFeed, SoundLevel
from ringless_models.sound.clip import Clip
from ringless_shared.protocol.messages import Listening
from ringless_shared.records import Stamp
from ringless_shared.settings.station import StationSettings

log = logging.getLogger(__name__)

RECORDING_SECONDS = 60
_DEAD_SECONDS = 10
_JUMP_SECONDS = 5
_REST_SECONDS = 5


class Take:
    """Sound with no break in it, resampled and cut into recordings."""

    def __init__(self, rate_in: int, rate: int) -> None:
        self.id, self._rate_in, self._rate = uuid.uuid4().hex, rate_in, rate
        self._resampler = soxr.ResampleStream(rate_in, rate, 1) if rate_in != rate else None
        self._parts: list[np.ndarray] = []
        self._given, self._taken = 0, 0
        self._end: Stamp | None = None

    def is_continued_by(self, block: Block) -> bool:
        return not block.overrun and not (self._end and block.stamp.monotonic - self._end.monotonic > _JUMP_SECONDS)

    def add(self, block: Block | None) -> list[tuple[float, Stamp, Clip]]:
        """The recordings now complete, each with its offset and its time. None ends the take."""
        samples = block.samples if block else np.zeros(0, np.float32)
        self._parts.append(self._resampler.resample_chunk(samples, block is None) if self._resampler else samples)
        if block:
            self._taken, self._end = self._taken + len(samples), block.stamp.after(len(samples) / self._rate_in)
        recordings, length = [], RECORDING_SECONDS * self._rate
        while self._end and sum(map(len, self._parts)) >= (length if block else 1):
            held, offset = np.concatenate(self._parts), self._given / self._rate
            # Counted back from the newest block, so that the sound card's drift never adds up.
            stamp = self._end.after(offset - self._taken / self._rate_in)
            recordings.append((offset, stamp, Clip(held[:length], self._rate)))
            self._parts, self._given = [held[length:].copy()], self._given + length
        return recordings


class Recorder:
    def __init__(
        self, settings: StationSettings, journal: Journal, clock: Clock, microphone: Microphone, pulse: Pulse
    ) -> None:
        self._settings, self._reserve, self._pulse = settings, settings.reserve_mb * 10**6, pulse
        self._journal, self._clock, self._microphone = journal, clock, microphone
        self._health = Listening.model_validate_json(journal.note("listening") or "{}")
        self._take: Take | None = None
        self._feed = LiveFeed(journal.folder)
        self._report(recording=False)
        journal.set_notes(take=None)

    def step(self) -> None:
        """Record until the schedule or a fault ends it, and then rest a moment."""
        self._pulse()
        if (due := is_due(self._settings, self._clock.now())) or self._feed.watched:
            try:
                rate = self._microphone.open()
                if due or self._show_levels_until_due():
                    self._record(rate)
            except MicrophoneFault as fault:
                if str(fault) != self._health.fault:
                    log.error("%s", fault)
                self._report(fault=str(fault)[:1000])
            finally:
                self._end_take()
                self._report(recording=False)
                self._microphone.close()
        self._clock.rest(_REST_SECONDS)

    def _next_block(self) -> Block:
        try:
            block = self._microphone.read()
        except MicrophoneFault:
            self._report(stalls=self._health.stalls + 1)
            raise
        self._pulse()
        if self._feed.watched:
            peak = max(float(np.ptp(block.samples)) / 2, DEAD_LEVEL)
            self._feed.show(SoundLevel(decibels=20 * np.log10(peak)))
        return block

    def _show_levels_until_due(self) -> bool:
        """For the set-up page, outside the schedule, and keeping no sound. False if the page closes first."""
        while self._feed.watched:
            block = self._next_block()
            if np.ptp(block.samples) > DEAD_LEVEL:
                self._report(fault=None)
            if is_due(self._settings, block.stamp):
                return True
        return False

    def _record(self, rate: int) -> None:
        dead, checked = 0.0, -np.inf
        while True:
            block = self._next_block()
            if block.stamp.monotonic - checked >= _REST_SECONDS:
                checked = block.stamp.monotonic
                if not is_due(self._settings, block.stamp):
                    return
            dead = dead + len(block.samples) / rate if np.ptp(block.samples) <= DEAD_LEVEL else 0
            if dead >= _DEAD_SECONDS:
                self._report(silences=self._health.silences + 1)
                raise MicrophoneFault("the microphone gives dead silence")
            if not dead:
                self._report(recording=True, fault=None, overruns=self._health.overruns + block.overrun)
            if self._take and not self._take.is_continued_by(block):
                self._end_take()
            if self._take is None:
                if dead:
                    continue
                self._take = Take(rate, self._settings.microphone.rate)
                self._journal.set_notes(take=self._take.id)
            self._save(self._take, block)

    def _end_take(self) -> None:
        if take := self._take:
            self._take = None
            self._save(take, None)
            self._journal.set_notes(take=None)

    def _save(self, take: Take, block: Block | None) -> None:
        for offset, stamp, clip in take.add(block):
            if shutil.disk_usage(self._journal.folder).free > self._reserve / 4:
                facts = {"purpose": "recording", "stamp": stamp, "take": take.id, "offset": offset}
                self._journal.add_sound(
                    clip.encoded(), self._settings.microphone.send_nights, seconds=clip.seconds, **facts
                )
            else:
                self._report(not_recorded=self._health.not_recorded + 1)

    def _report(self, **changes: object) -> None:
        health = self._health.model_copy(update=changes)
        if health != self._health or self._journal.note("listening") is None:
            self._health = health
            self._journal.set_notes(listening=health.model_dump_json())


def run(settings: StationSettings, journal: Journal, clock: Clock, microphone: Microphone, pulse: Pulse) -> None:
    recorder = Recorder(settings, journal, clock, microphone, pulse)
    while True:
        recorder.step()
