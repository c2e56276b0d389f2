"""The recogniser daemon: runs the bundle on each picture and recording, and switches bundle while running."""

import logging
import time
import uuid

import numpy as np

from ringless_device.daemons.daemon import Pulse, patient_wait
from ringless_device.daemons.listening import Listen
from ringless_device.hardware.clock import Clock
from ringless_device.storage.journal import Journal
from ringless_device.storage.live_feed import FoundBirds, LiveFeed
from ringless_device.storage.salvage import unsalvaged
from ringless_device.updates.running import Running
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recogniser
from ringless_models.vision.tracking import Tracker
from ringless_shared import heap
from ringless_shared.errors import RinglessError
from ringless_shared.records import Bird, Identification, Picture, Visit
from ringless_shared.settings.station import StationSettings

log = logging.getLogger(__name__)

LONGEST_BACKLOG = 10_000
"""Pictures. Older ones still go to the server, unrecognised."""

_KEPT_MB = 16
_SAVING_SECONDS = 2
"""A picture reaches the journal some time after its exposure."""


def _derived_id(picture: Picture, what: str) -> str:
    """The same each time, so that redoing a picture after a crash adds nothing twice."""
    return uuid.uuid5(uuid.UUID(picture.id), what).hex


class Recognition:
    def __init__(self, settings: StationSettings, journal: Journal) -> None:
        self._settings, self._journal = settings, journal
        self.running = Running(settings, journal)
        self._recogniser: Recogniser | None = None
        self._tracker: Tracker | None = None
        self._boot = ""
        self._latest = self._settled = self._steps = 0
        self._feed = LiveFeed(journal.folder)
        self._live_view: int | None = None

    def step(self, clock: Clock) -> bool:
        """Do the next piece of work, and say whether there was any."""
        self.running.follow(clock.now().monotonic)
        if (loaded := self.running.loaded) and (recogniser := loaded.recogniser) is not self._recogniser:
            self._end_visits(np.inf)
            gallery, self._recogniser = recogniser.gallery if recogniser else None, recogniser
            self._tracker = Tracker(gallery, self._settings.visit_gap) if gallery else None
        if self._steps % 100 == 0:
            skipped = self._journal.skip_unrecognised(self._latest, LONGEST_BACKLOG)
            self._journal.count_dropped("pictures not recognised for lack of time", skipped)
        now, self._steps = clock.now(), self._steps + 1
        waiting = self._journal.next_unrecognised(self._latest)
        if waiting:
            number, picture = waiting
            self._end_visits(picture.stamp.monotonic if picture.stamp.boot == self._boot else np.inf)
            self._boot = picture.stamp.boot
            self._recognise(picture)
            self._latest = number
        else:
            self._end_visits(now.monotonic - _SAVING_SECONDS if now.boot == self._boot else np.inf)
        return waiting is not None or self._mark_the_live_view()

    def _mark_the_live_view(self) -> bool:
        """Find the birds for the set-up page, if it has a new picture."""
        if not self._feed.watched or (number := self._feed.view_number()) in (None, self._live_view):
            return False
        self._live_view, boxes = number, None
        if self._recogniser and self._recogniser.finder:
            try:
                image = open_picture(self._feed.view)
            except RinglessError:  # The page has just closed.
                return False
            corners = [np.clip(np.divide(bird.box, image.size * 2), 0, 1) for bird in self._recogniser.find(image)]
            boxes = [(left, top, right - left, bottom - top) for left, top, right, bottom in corners]
        self._feed.show(FoundBirds(boxes=boxes))
        return True

    def _recognise(self, picture: Picture) -> None:
        recogniser = self._recogniser
        if not recogniser or not (recogniser.sight if picture.cropped else recogniser.finder):
            return
        try:
            image = open_picture(self._journal.path_of(picture))
        except RinglessError as error:
            log.error("%s", error)
            return
        with self.running.at_work():
            if self._tracker:
                sightings = recogniser.identify(image, picture.cropped)
                self._tracker.see(picture.stamp.monotonic, sightings, picture)
                birds = tuple(Bird(box=bird.box, found=bird.found, verdict=bird.verdict) for bird in sightings)
            else:
                birds = tuple(Bird(box=bird.box, found=bird.score, verdict=None) for bird in recogniser.find(image))
        self._journal.add(
            Identification(id=_derived_id(picture, "birds"), picture=picture.id, bundle=recogniser.name, birds=birds)
        )

    def _end_visits(self, until: float) -> None:
        if self._tracker and self._recogniser:
            for track in self._tracker.close(until):
                first, last = track.steps[0], track.steps[-1]
                visit = Visit(
                    id=_derived_id(first.origin, f"visit {first.place}"),
                    start=first.origin.stamp,
                    seconds=last.time - first.time,
                    gap=self._settings.visit_gap,
                    pictures=len(track.steps),
                    bundle=self._recogniser.name,
                    verdict=track.verdict,
                )
                self._journal.add(visit)
        # A picture is done only when its visit is, so that a crash loses no visit.
        if self._settled < self._latest and not (self._tracker and self._tracker.open):
            self._journal.set_recognised(self._latest)
            self._settled = self._latest


def run(settings: StationSettings, journal: Journal, clock: Clock, pulse: Pulse) -> None:
    # Until a damaged journal is salvaged, what has been recognised is not known.
    while unsalvaged(journal.folder):
        pulse()
        time.sleep(0.5)
    recognition = Recognition(settings, journal)
    # One process does both jobs, in turn, since a second copy of the runtime would not fit a 512 MB Pi.
    listen = None
    if "listening" in settings.roles:
        listen = Listen(journal, recognition.running)
    else:
        heap.keep_freed(_KEPT_MB)  # With a recorder too, that Pi has not the memory to spare.
    worked = time.monotonic()
    while True:
        if any([recognition.step(clock), listen and listen.step()]):
            worked = time.monotonic()
        else:
            time.sleep(patient_wait(worked))
        pulse()
