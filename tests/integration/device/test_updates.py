"""A station's side of a deployment."""

import json
import mmap
import os
from contextlib import suppress
from itertools import count

import onnx
import pytest

from ringless_device.daemons.recognition import Recognition
from ringless_device.storage.journal import Journal
from ringless_device.updates import running, updater
from ringless_device.updates.updater import Updater, bundle_folder
from ringless_models.vision.recogniser import Recogniser
from ringless_server.fleet.orders import bundle_order
from ringless_server.registry.bundles import choose_bundle
from ringless_server.study.settings import RolloutSettings
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import bundle
from ringless_shared.protocol.messages import Offer
from ringless_shared.protocol.transfer import Chunk
from scaffold import a_picture, a_station, altered, make_study, stamp, with_settings


class StoppedClock:
    def __init__(self, seconds):
        self.now = lambda: stamp(seconds)


class Station:
    def __init__(self, study, card):
        self.study, self.settings, self.journal = study, a_station(study), Journal(card)
        self.first, self._serials = choose_bundle(study, None), count(1)

    def order(self, folder, **limits):
        study = with_settings(self.study, rollout=RolloutSettings(**limits))
        return bundle_order(study, "oak", next(self._serials), folder)

    def deliver(self, folder, order=None):
        """Returns how many files had to be sent."""
        files, updater = bundle.verify(folder, None).files, Updater(self.journal, self.settings)
        held = {file.key: file.size for file in updater.ordered(order or self.order(folder))}
        lacking = {name: file for name, file in files.items() if held.get(file.sha256, file.size) < file.size}
        for name, file in lacking.items():
            updater.chunk(Chunk(file.sha256, 0, (folder / name).read_bytes()))
        return len(lacking)

    def work(self, seconds=0):
        """As a daemon that has just started. Returns the bundle that it then runs."""
        recognition = Recognition(self.settings, self.journal)
        while recognition.step(StoppedClock(seconds)):
            pass
        return recognition.running.loaded and recognition.running.loaded.name


@pytest.fixture
def station(trained, tmp_path):
    station = Station(trained, tmp_path / "card")
    assert station.deliver(station.first) == 3
    assert station.work() == station.first.name
    return station


def _another(station):
    # ONNX passes over a field that it does not know, so this is another file with the same network.
    return altered(
        station.study, station.first.name, sight_onnx=(station.first / "sight.onnx").read_bytes() + b"\xf8\x7f\x01"
    )


def test_an_order_that_is_altered_or_from_another_study_or_for_another_station_is_refused(station, tmp_path):
    new, other = _another(station), make_study(tmp_path / "other")
    forged = station.order(new).replace(b'masked\\": true', b'masked\\": false')
    for order in (forged, bundle_order(other, "oak", 9, new), bundle_order(station.study, "elm", 9, new)):
        assert station.deliver(new, order) == 0
    assert "not signed by this study" in station.journal.note("refusal")
    assert station.work() == station.first.name


def test_an_old_order_cannot_be_replayed_even_if_the_journal_is_lost_but_a_new_one_can_go_back(station):
    old, new = station.order(station.first), _another(station)
    assert station.deliver(new) == 1, "what has not changed is not sent again"
    for _ in range(2):
        station.deliver(station.first, old)
        assert station.work() == new.name
        for file in station.journal.folder.glob("journal.sqlite*"):
            file.unlink()
        station.journal = Journal(station.journal.folder)
    station.deliver(station.first)
    assert station.work() == station.first.name


def _with_other_weights(file):
    model = onnx.load(file)
    for weights in model.graph.initializer:
        if weights.data_type == onnx.TensorProto.INT8 and len(weights.dims) == 4:
            weights.raw_data = weights.raw_data[::-1]
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("spoil", "limits", "cause"),
    [
        (lambda _: b"not a model", {}, "cannot load sight.onnx"),
        (_with_other_weights, {}, "self-test, the sight model gave other answers"),
        (lambda file: file.read_bytes(), {"picture_seconds": 1e-6}, "a picture takes"),
        (lambda file: file.read_bytes(), {"memory_share": 1e-4}, "MB here"),
    ],
)
def test_a_bundle_that_fails_its_trial_leaves_the_old_one_running(spoil, limits, cause, station, monkeypatch):
    hoard, start = [], Recogniser.__init__

    def hungry(*given):
        hoard.append(mmap.mmap(-1, 60_000_000))
        hoard[-1].write(bytes(60_000_000))
        start(*given)

    monkeypatch.setattr(Recogniser, "__init__", hungry)
    bad = altered(station.study, station.first.name, sight_onnx=spoil(station.first / "sight.onnx"))
    station.deliver(bad, order := station.order(bad, **limits))
    for _ in range(2):
        assert station.work() == station.first.name
        assert bad.name in station.journal.note("refusal") and cause in station.journal.note("refusal")
        station.deliver(bad, order)


def test_a_bundle_whose_runtime_is_lacking_is_not_even_fetched(station, monkeypatch):
    monkeypatch.setitem(updater._RUNTIMES, ".onnx", ("no_such_runtime",))
    assert station.deliver(_another(station)) == 0
    assert "need no_such_runtime" in station.journal.note("refusal")


def test_a_bundle_that_crashes_the_daemon_is_rolled_back_and_power_cuts_are_not_held_against_it(
    station, seasons, monkeypatch
):
    station.deliver(new := _another(station))
    assert station.work() == new.name
    content, identify = min((seasons / "north").glob("2025*.jpg")).read_bytes(), Recogniser.identify
    station.journal.add_picture(a_picture(0, content), content)
    monkeypatch.setattr(
        Recogniser, "identify", lambda self, *more: 1 / (self.name != new.name) and identify(self, *more)
    )
    for boot in "abcdddd":
        monkeypatch.setattr(running, "SystemClock", lambda _, boot=boot: type("Clock", (), {"boot": boot}))
        assert station.journal.note("running") == new.name
        with suppress(ZeroDivisionError):
            station.work(60)
    assert station.journal.note("running") == station.first.name
    assert "crashed the recogniser" in station.journal.note("refusal")
    assert station.journal.counts()["visit"] == 1


def test_a_running_bundle_that_rots_on_the_card_gives_way_and_is_fetched_again(station):
    station.deliver(new := _another(station), order := station.order(new))
    station.work()
    (bundle_folder(station.journal, new.name) / "sight.onnx").write_bytes(b"rot")
    assert station.work() == station.first.name
    assert station.deliver(new, order) == 1
    assert station.work() == new.name


class PowerCut(BaseException):
    pass


def test_a_power_cut_at_any_write_leaves_a_working_bundle(station, monkeypatch):
    bundles, left = [station.first, _another(station)], [-1]

    def wrote():
        left[0] -= 1
        if left[0] == 0:
            left[0] = -1
            raise PowerCut

    for owner, name in ((os, "fsync"), (os, "replace"), (Journal, "set_notes")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, real=real, **more: real(*given, **more) or wrote())
    new = station.first
    for writes in count(1):
        old, new = new, altered(station.study, bundles[writes % 2].name)
        order, left[0] = station.order(new), writes
        with suppress(PowerCut):
            station.deliver(new, order)
            station.work()
        was_cut, left[0] = left[0] < 0, -1
        assert station.work() in (old.name, new.name)
        station.deliver(new, order)
        assert station.work() == new.name
        if not was_cut:
            break
    assert writes > 15
    assert len(list(station.journal.folder.glob("bundles/*"))) <= 3


def test_a_damaged_file_stops_a_deploy(trained, ringless):
    (choose_bundle(trained, None) / "gallery.npz").write_bytes(b"rot")
    assert "gallery.npz" in ringless("deploy", "--study", trained.folder, fails=True)


@pytest.mark.parametrize(
    ("change", "cause"), [({"format": bundle.FORMAT + 1}, "Upgrade"), ({"name": "../x"}, "damaged")]
)
def test_a_manifest_that_cannot_be_used_says_why(change, cause, trained):
    manifest = json.loads(bundle.read_offer(choose_bundle(trained, None)).manifest) | change
    with pytest.raises(RinglessError, match=cause):
        bundle.read_manifest(Offer(manifest=json.dumps(manifest), signature="0" * 128), None)


def test_a_recogniser_that_dies_in_mid_visit_records_it_once_and_whole(station, seasons):
    journal = station.journal
    for turn, file in enumerate(sorted((seasons / "north").glob("2025*.jpg"))[:1] * 3):
        journal.add_picture(a_picture(2 * turn, file.read_bytes(), tag=None), file.read_bytes())
        station.work(2 * turn)
    assert "visit" not in journal.counts()
    for _ in range(2):
        station.work(60)
    records = journal.unsent_records(99)
    birds = [len(record.birds) for record in records if record.kind == "identification"]
    assert len(birds) == 3
    assert [(record.pictures, record.seconds) for record in records if record.kind == "visit"] == [(3, 4)] * birds[0]
