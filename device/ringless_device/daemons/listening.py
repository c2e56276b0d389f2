"""The recogniser daemon's work on sound: it runs the bundle on each recording, and keeps the calls that it finds."""

import logging
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from ringless_device.storage.journal import NEW, SCANNED, TO_SCAN_AGAIN, Journal
from ringless_device.updates.running import Running
from ringless_models.sound.clip import Clip
from ringless_models.sound.events import loudest_event
from ringless_models.sound.listener import Listener
from ringless_models.sound.scanner import Call, Scanner
from ringless_shared.errors import RinglessError
from ringless_shared.records import Heard, Sound

log = logging.getLogger(__name__)

_RECORDINGS_AN_EVENT = 15
_MOST_EVENTS = 400
_PIECES = 12
"""Of a recording, whose whole spectrogram would take much memory."""

_BACKGROUND_EVERY_SECONDS = 3600


@dataclass
class _Scan:
    """A take being scanned from `offset` on. A recording is done only when every call that starts in it is stored."""

    scanner: Scanner
    offset: float
    recordings: deque[Sound] = field(default_factory=deque)

    @property
    def position(self) -> float:
        return self.offset + self.scanner.seconds


class Listen:
    def __init__(self, journal: Journal, running: Running) -> None:
        self._journal, self._running = journal, running
        self._listener: Listener | None = None
        self._name: str | None = None
        self._scans: dict[int, _Scan] = {}
        """One for tonight's recordings, which go first, and one for those that an earlier detector has heard."""

    def step(self) -> bool:
        """Do the next piece of work, and say whether there was any."""
        self._follow_bundle()
        open_take = self._journal.note("take")
        if self._listener is None or self._listener.detector is None:
            return self._sample_events(open_take)
        for queue in (NEW, TO_SCAN_AGAIN):
            scan = self._scans.get(queue)
            held = {sound.id for sound in scan.recordings} if scan else set()
            waiting = self._journal.recordings(queue, len(held) + 1)
            recording = next((sound for sound in waiting if sound.id not in held), None)
            take = scan.recordings[-1].take if scan else None
            if scan and recording and (recording.take != take or abs(recording.offset - scan.position) > 0.01):
                self._finish(queue)
            elif recording:
                with self._running.at_work():
                    self._scan(queue, recording)
            elif scan and not (queue == NEW and take == open_take):
                self._finish(queue)
            else:
                continue
            return True
        return False

    def _follow_bundle(self) -> None:
        if (loaded := self._running.loaded) and (listener := loaded.listener) and listener is not self._listener:
            self._name = loaded.name
            # What was half scanned is not marked done, and is heard again from its start.
            self._listener, self._scans = listener, {}
            if listener.detector_sha256:
                self._journal.set_detector(listener.detector_sha256)
            else:
                self._journal.set_notes(detector=None)
            self._journal.set_notes(listening_with=loaded.name)

    def _read(self, recording: Sound) -> Clip | None:
        try:
            return Clip.of_own(self._journal.path_of(recording))
        except RinglessError as error:
            log.error("%s", error)
            return None

    def _scan(self, queue: int, recording: Sound) -> None:
        assert self._listener and self._listener.detector
        if (clip := self._read(recording)) is None:
            self._journal.set_file([recording.id], "lost")
            return
        scan = self._scans.setdefault(queue, _Scan(Scanner(self._listener.detector, clip.rate), recording.offset))
        scan.recordings.append(recording)
        for piece in np.array_split(clip.samples, _PIECES):
            self._keep(scan, scan.scanner.hear(piece))
        # The newest stays, to say which take this is and when.
        while len(scan.recordings) > 1 and scan.recordings[1].offset <= scan.offset + scan.scanner.settled:
            self._done(scan.recordings.popleft())

    def _finish(self, queue: int) -> None:
        scan = self._scans.pop(queue)
        self._keep(scan, scan.scanner.end())
        for recording in scan.recordings:
            self._done(recording)

    def _keep(self, scan: _Scan, calls: list[Call]) -> None:
        """A call that was stored before, ahead of a crash or by an earlier detector, is never counted twice."""
        assert self._listener
        for call in calls:
            recording, start, end = scan.recordings[-1], scan.offset + call.start, scan.offset + call.end
            quarter = (end - start) / 4
            earlier = self._journal.sounds_between("call", recording.take, start + quarter, end - quarter)
            if any(
                sound.call and (sound.call.kind == call.kind or sound.call.bundle == self._name) for sound in earlier
            ):
                continue
            recording = max(scan.recordings, key=lambda sound: sound.offset if sound.offset <= start else -1)
            voiced = self._listener.identify(call.clip, call.kind)
            heard = Heard(
                kind=call.kind,
                start=call.clip.start,
                end=call.clip.start + end - start,
                score=call.score,
                snr=call.snr,
                bundle=self._listener.name,
                verdict=voiced.verdict if voiced else None,
                replaces=tuple(sound.id for sound in earlier[:20]),
            )
            self._add("call", recording, start - call.clip.start - recording.offset, call.clip, call=heard)

    def _done(self, recording: Sound) -> None:
        assert self._listener and self._listener.detector
        take, offset = recording.take, recording.offset
        hour = offset // _BACKGROUND_EVERY_SECONDS * _BACKGROUND_EVERY_SECONDS
        seconds = float(np.clip(1.5 * self._listener.detector.spec.input.call_seconds, 5, 45))
        due = not self._journal.sounds_between("background", take, hour, hour + _BACKGROUND_EVERY_SECONDS - 1)
        quiet = not self._journal.sounds_between("call", take, offset - 2, offset + seconds + 2)
        if due and quiet and recording.seconds >= seconds and (clip := self._read(recording)):
            self._add("background", recording, 0, clip.cut(0, seconds))
        self._journal.set_scan([recording.id], SCANNED)

    def _sample_events(self, open_take: str | None) -> bool:
        """With no detector, the most striking sound of each quarter of an hour goes to a person."""
        recordings = self._journal.recordings(NEW, _RECORDINGS_AN_EVENT)
        if not recordings or (open_take and len(recordings) < _RECORDINGS_AN_EVENT):
            return False
        sent, best = int(self._journal.note("events") or 0), None
        for recording in recordings if sent < _MOST_EVENTS else []:
            event = (clip := self._read(recording)) and loudest_event(clip)
            if event and (best is None or event.strength > best[0].strength):
                best = event, recording
        if best:
            self._add("event", best[1], best[0].start, best[0].clip)
            self._journal.add_to_note("events", 1)
        self._journal.set_scan([sound.id for sound in recordings], TO_SCAN_AGAIN)
        return True

    def _add(self, purpose: str, recording: Sound, start: float, clip: Clip, call: Heard | None = None) -> None:
        where = {
            "stamp": recording.stamp.after(start),
            "take": recording.take,
            "offset": max(0, recording.offset + start),
        }
        self._journal.add_sound(clip.encoded(), True, purpose=purpose, seconds=clip.seconds, **where, call=call)
