import json

import pytest

from ringless_device.journal import Journal
from ringless_device.recognition import Recognition
from ringless_device.updater import Updater, bundle_folder
from ringless_server.bundles import choose_bundle, new_draft, next_name, publish
from ringless_server.stations import add_station
from ringless_shared import bundle, settings
from ringless_shared.errors import RinglessError
from ringless_shared.messages import Offer
from ringless_shared.station_settings import StationSettings
from ringless_shared.transfer import Chunk
from scaffold import a_picture, make_study, stamp


class StoppedClock:
    def __init__(self, seconds):
        self.now = lambda: stamp(seconds)


def _deliver(updater, folder):
    """Returns how many files had to be sent."""
    manifest = bundle.verify(folder, None)
    held = {one.key: one.size for one in updater.offered(bundle.read_offer(folder))}
    lacking = {name: file for name, file in manifest.files.items() if held[file.sha256] < file.size}
    for name, file in lacking.items():
        updater.chunk(Chunk(file.sha256, 0, (folder / name).read_bytes()))
    return len(lacking)


def _work(recognition, seconds):
    while recognition.step(StoppedClock(seconds)):
        pass


@pytest.fixture
def station(trained, tmp_path):
    journal = Journal(tmp_path / "card")
    return settings.load(StationSettings, add_station(trained, "oak")), journal, Updater(journal, trained.keys.public)


def test_a_bundle_from_another_study_or_altered_is_refused(trained, station, tmp_path):
    _, journal, updater = station
    offer = bundle.read_offer(choose_bundle(trained, None))
    altered = offer.model_copy(update={"manifest": offer.manifest.replace('"masked": true', '"masked": false')})
    assert updater.offered(altered) == []
    assert Updater(journal, make_study(tmp_path / "other").keys.public).offered(offer) == []
    assert "not signed by this study" in journal.note("refusal")
    assert journal.note("received") is None


def test_a_damaged_file_stops_a_deploy(trained, ringless):
    (choose_bundle(trained, None) / "gallery.npz").write_bytes(b"rot")
    assert "gallery.npz" in ringless("deploy", "--study", trained.folder, fails=True)


@pytest.mark.parametrize(("change", "cause"), [({"format": 3}, "Upgrade"), ({"name": "../x"}, "damaged")])
def test_a_manifest_that_cannot_be_used_says_why(change, cause, trained):
    manifest = json.loads(bundle.read_offer(choose_bundle(trained, None)).manifest) | change
    with pytest.raises(RinglessError, match=cause):
        bundle.read_manifest(Offer(manifest=json.dumps(manifest), signature="0" * 128), None)


def test_a_bundle_that_cannot_run_leaves_the_old_one_running(trained, station):
    config, journal, updater = station
    good, recognition = choose_bundle(trained, None), Recognition(config, journal)
    assert _deliver(updater, good) == 3
    _work(recognition, 0)
    manifest, draft = bundle.verify(good, None), new_draft(trained)
    for name in manifest.files:
        (draft / name).write_bytes(b"not a model" if name == manifest.sight.model else (good / name).read_bytes())
    bad = publish(trained, draft, next_name(trained), bundle.Models(finder=manifest.finder, sight=manifest.sight))
    assert _deliver(updater, bad) == 1
    _work(recognition, 0)
    assert journal.note("running") == good.name
    assert bad.name in journal.note("refusal")
    assert bundle.verify(bundle_folder(journal, good.name), config.public_key)


def test_a_recogniser_that_dies_in_mid_visit_records_it_once_and_whole(trained, station, seasons):
    config, journal, updater = station
    _deliver(updater, choose_bundle(trained, None))
    for turn, file in enumerate(sorted((seasons / "north").glob("2025*.jpg"))[:1] * 3):
        journal.add_picture(a_picture(2 * turn, file.read_bytes(), tag=None), file.read_bytes())
        _work(Recognition(config, journal), 2 * turn)
    assert "visit" not in journal.counts()
    for _ in range(2):
        _work(Recognition(config, journal), 60)
    records = [json.loads(body) for body in journal.unsent_records(99).values()]
    birds = [len(one["birds"]) for one in records if one["kind"] == "identification"]
    assert len(birds) == 3
    assert [(one["pictures"], one["seconds"]) for one in records if one["kind"] == "visit"] == [(3, 4)] * birds[0]
