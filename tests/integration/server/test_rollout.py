"""The server's side of a deployment, and settings that it changes."""

import time
from contextlib import ExitStack

import pytest

from ringless_device.storage.journal import Journal
from ringless_device.updates.settings_changes import Changes
from ringless_server.demo.processes import free_ports, running
from ringless_server.fleet.credentials import add_station
from ringless_server.fleet.deployments import deploy, deployed, roll_back
from ringless_server.fleet.orders import change_settings, other_orders
from ringless_server.fleet.rollout import Rollout
from ringless_server.fleet.roster import station_called, stations_of, update_station
from ringless_server.ingest import storing
from ringless_server.registry.bundles import choose_bundle
from ringless_server.study.settings import RolloutSettings
from ringless_shared.protocol import bundle
from ringless_shared.protocol.messages import OutdatedHeartbeat, Refusal
from ringless_shared.protocol.orders import RunBundle
from ringless_shared.protocol.signed import read_signed
from scaffold import a_heartbeat, a_station, altered, publish, wait_for, with_settings


class Fleet:
    """Stations that are nothing but heartbeats."""

    def __init__(self, study, **groups):
        self.study, self.heard = study, {}
        self.bundles = [publish(study, bundle.Models(), {}) for _ in range(3)]
        for name, group in groups.items():
            add_station(study, name, group=group)

    def beat(self, name, **state):
        storing.store_heartbeat(self.study, name, a_heartbeat(**{"serial": self.heard.get(name, (0, 0))[1]} | state))

    def runs(self, name, steady=True):
        own = self.heard[name][0]
        self.beat(name, received=own, running=own, steady=own if steady else None)

    def orders(self):
        """Who is told to run which bundle, by its number from 0."""
        rollout, told = Rollout(self.study), {}
        with self.study.store.connect() as connection:
            stations = stations_of(connection)
        rollout.review(stations)
        for station, kind, line in rollout.due(time.monotonic()):
            order = read_signed(RunBundle, line, self.study.keys.public)
            name = bundle.read_manifest(order.offer, None).name
            assert kind == "bundle" and order.serial >= self.heard.get(station, (0, 0))[1]
            self.heard[station], told[station] = (name, order.serial), int(name[:4]) - 1
        return told


def test_a_canary_goes_first_and_a_station_that_was_away_catches_up(any_study, ringless):
    fleet = Fleet(with_settings(any_study, rollout=RolloutSettings(canaries=["elm"])), ash="", elm="", oak="")
    for name in ("ash", "elm"):
        fleet.beat(name)
    deploy(fleet.study, fleet.bundles[0])
    assert fleet.orders() == {"elm": 0}
    fleet.runs("elm", steady=False)
    assert fleet.orders() == {}
    assert "follows once the canary elm is steady" in ringless("status", "--study", any_study.folder)
    fleet.runs("elm")
    assert fleet.orders() == {"ash": 0}
    fleet.runs("ash")
    fleet.beat("oak")
    assert fleet.orders() == {"oak": 0}


def test_a_station_that_is_too_old_is_named_with_what_to_do_and_gets_no_orders(study, ringless):
    fleet, here = Fleet(study, ash="", oak=""), ["--study", study.folder]
    fleet.beat("ash")
    storing.store_heartbeat(study, "oak", OutdatedHeartbeat(version="0.2.0"))
    deploy(study, fleet.bundles[0], at_once=True)
    assert fleet.orders() == {"ash": 0}
    assert "0.2.0, which is too old" in ringless("status", *here).partition("Station oak: last seen")[2]
    assert "Upgrade it" in ringless("station", "set", "oak", "visit_gap=3", *here, fails=True)
    fleet.beat("oak")
    assert fleet.orders()["oak"] == 0 and "too old" not in ringless("status", *here)


def test_a_bundle_that_its_canary_refuses_reaches_nobody_else_and_is_not_deployed_again(any_study, ringless):
    fleet, here = Fleet(any_study, ash="", elm=""), ["--study", any_study.folder]
    deploy(any_study, fleet.bundles[0], at_once=True)
    for name in ("ash", "elm"):
        fleet.beat(name)
        fleet.orders()
        fleet.runs(name)
    deploy(any_study, fleet.bundles[2])
    assert fleet.orders() == {"ash": 2}
    fleet.beat("ash", running=fleet.bundles[0].name, refusal=Refusal(bundle=fleet.bundles[2].name, reason="too slow"))
    assert fleet.orders() == {"ash": 0}
    assert "its canary ash refused it: too slow" in ringless("status", *here)
    assert deployed(any_study) == fleet.bundles[0].name and choose_bundle(any_study, None) == fleet.bundles[1]


@pytest.mark.parametrize(("was_trying", "then"), [(False, {"elm": 0}), (True, {})])
def test_a_silent_canary_is_replaced_unless_the_bundle_may_have_silenced_it(was_trying, then, study):
    fleet = Fleet(study, ash="", elm="")
    for name in ("ash", "elm"):
        fleet.beat(name)
    deploy(study, fleet.bundles[0])
    assert fleet.orders() == {"ash": 0}
    fleet.beat("ash", received=fleet.bundles[0].name if was_trying else None)
    with study.store.begin() as connection:
        update_station(connection, "ash", last_seen=1)
    assert fleet.orders() == then


def test_groups_run_their_own_bundles_and_go_back_apart(any_study, ringless):
    fleet, here = Fleet(any_study, ash="", elm="Kiwi", oak="tits"), ["--study", any_study.folder]
    for name in ("ash", "elm", "oak"):
        fleet.beat(name)
    ringless("deploy", 2, "--group", "KIWI", "--at-once", *here)
    ringless("deploy", 1, "--at-once", *here)
    assert fleet.orders() == {"ash": 0, "elm": 1, "oak": 0}
    ringless("deploy", 3, "--at-once", *here)
    assert fleet.orders() == {"ash": 2, "elm": 1, "oak": 2}
    roll_back(any_study)
    assert "kiwi ran no earlier bundle" in ringless("rollback", "--group", "kiwi", *here, fails=True)
    ringless("rollback", "--group", "kiwi", "--rejoin", *here)
    assert fleet.orders() == {"ash": 0, "elm": 0, "oak": 0}
    assert "no station is in a group" in ringless("deploy", 1, "--group", "owls", *here, fails=True)


def test_a_group_goes_back_through_what_it_ran_and_never_to_what_only_the_others_ran(study, ringless):
    fleet = Fleet(study, ash="", elm="kiwi")
    first, second, third = (folder.name for folder in fleet.bundles)
    fourth = altered(study, first).name
    for name in ("ash", "elm"):
        fleet.beat(name)
    for name, group in ((first, ""), (second, ""), (third, "kiwi"), (fourth, "")):
        deploy(study, study.bundles / name, group, at_once=True)
    assert [roll_back(study, "kiwi"), roll_back(study, "kiwi")] == [second, first]
    assert (deployed(study, "kiwi"), deployed(study)) == (first, fourth) and fleet.orders()["elm"] == 0
    assert "ran no earlier bundle" in ringless("rollback", "--group", "kiwi", "--study", study.folder, fails=True)


def test_real_stations_take_a_good_bundle_in_turn_and_only_one_ever_gets_a_bad_one(trained, ringless, tmp_path):
    study, first = (
        with_settings(trained, rollout=RolloutSettings(steady_seconds=0.5)),
        choose_bundle(trained, None).name,
    )
    here = ["--study", study.folder]
    with ExitStack() as stack:
        stack.enter_context(running("ringless_server", "serve", *here, log=tmp_path / "log"))
        for name in ("ash", "elm"):
            options = ["--settings", add_station(study, name), "--data", tmp_path / name]
            for daemon in ("sync", "recogniser"):
                stack.enter_context(running("ringless_device", daemon, *options, log=tmp_path / "log"))
        wait_for(lambda: ringless("status", *here).count(": online") == 2)
        assert ringless("deploy", *here).count(f"runs {first}\n") == 2
        bad = altered(study, first, sight_onnx=b"not a model").name
        assert "refused it: onnxruntime" in ringless("deploy", bad, *here, fails=True)
    assert [Journal(tmp_path / name).note("running") for name in ("ash", "elm")] == [first] * 2
    assert len(list(tmp_path.glob(f"*/bundles/{bad}"))) <= 1
    assert (tmp_path / "log").read_text().count(f"Refused bundle {bad}") == 1


def test_settings_change_from_the_server_and_go_back_if_the_station_cannot_connect(study, ringless, tmp_path):
    study = with_settings(study, rollout=RolloutSettings(settings_trial_minutes=0.05))
    here, card = ["--study", study.folder], add_station(study, "oak")
    with (
        running("ringless_server", "serve", *here, log=tmp_path / "log"),
        running("ringless_device", "sync", "--settings", card, "--data", tmp_path / "card", log=tmp_path / "log"),
    ):
        wait_for(lambda: "oak: online" in ringless("status", *here))
        ringless("station", "set", "oak", "camera.interval=1", "microphone.schedule=21:00-04:30", *here)
        kept = 'set from here: camera.interval = 1, microphone.schedule = "21:00-04:30"\n'
        wait_for(lambda: kept in ringless("status", *here))
        ringless("station", "set", "oak", f"broker.port={free_ports(1)[0]}", *here)
        wait_for(lambda: "went back to its earlier settings: the station could not reach" in ringless("status", *here))
        assert kept in ringless("status", *here)
        assert "port" not in ringless("station", "set", "oak", "--undo", "camera.interval", *here)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("camera.intervall=1", "no such name"),
        ("camera.interval=-1", "greater than 0"),
        ("public_key=a", "only in the file"),
        ("broker={}", "only in the file"),
        ("wifi.name=x", "only in the file"),
        ("interval", "is no setting"),
    ],
)
def test_a_setting_that_cannot_work_is_never_sent(setting, cause, study, ringless):
    add_station(study, "oak")
    assert cause in ringless("station", "set", "oak", setting, "--study", study.folder, fails=True)


def test_a_setting_that_breaks_a_part_goes_back_an_old_order_is_ignored_and_the_card_has_the_last_word(study, tmp_path):
    study = with_settings(study, rollout=RolloutSettings(settings_trial_minutes=1e-9))
    changes = Changes(card := a_station(study), tmp_path)

    def order(**values):
        change_settings(study, "oak", values, [])
        with study.store.connect() as connection:
            return other_orders(study, station_called(connection, "oak"))["settings"]

    old = order(visit_gap=7)
    for line, faults in ((order(visit_gap=8), {}), (old, {}), (order(visit_gap=9), {"camera": "no frames"})):
        changes.take(line, {})
        for _ in range(2):
            changes.judge(changes.settings(), True, faults)
        assert changes.settings().visit_gap == 8
    assert changes.state().refusal == "camera: no frames"
    assert Changes(card.model_copy(update={"visit_gap": 3}), tmp_path).settings().visit_gap == 3
