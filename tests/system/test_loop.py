"""The whole loop, with the daemons and the server as real processes. The birds are drawn."""

import subprocess
import sys
from datetime import date

import numpy as np

from constructed.pictures import draw_season
from ringless_device.simulated.replay import TRUTH_COLUMNS, simulated_station
from ringless_device.simulated.script import write_script
from ringless_device.storage.journal import Journal
from ringless_server.datasets.sight import labelled_pictures
from ringless_server.db import schema
from ringless_server.demo.processes import running
from ringless_server.demo.season import tag_of
from ringless_server.evaluation.score import score_replays
from ringless_server.fleet.credentials import add_station
from ringless_server.registry.bundles import choose_bundle
from ringless_shared.io.tables import write_table
from scaffold import KNOWN, STRANGERS, rows, table, wait_for, write_noise


def test_a_station_collects_gets_bundles_while_running_and_names_untagged_birds(trained, seasons, ringless, tmp_path):
    settings, card, first = add_station(trained, "oak"), tmp_path / "card", choose_bundle(trained, None).name
    newcomer = write_script([draw_season(tmp_path / "new", 0, [50], [date(2025, 5, 10), date(2025, 5, 11)], 6)])
    later, empty = write_script([seasons / "later" / "list.csv"]), (seasons / "later" / "empty.jpg").read_bytes()
    here = ["--study", trained.folder]
    with simulated_station(settings, card, newcomer[0].start, empty) as station:
        list(station.play(newcomer, tags=True))
        assert Journal(card).counts()["read"] == 12 * 6, "collecting needs neither server nor model"
        with running("ringless_server", "serve", *here, log=tmp_path / "server.log"):
            station.await_delivery()
            tagged = [row for row in rows(trained, schema.pictures) if row.tag]
            assert sorted(np.diff(sorted(row.utc for row in tagged)).round(2))[:10] == [2] * 10
            assert all(f"/{tag_of(50)}_2025-05-1" in row.path for row in tagged)
            assert sum(picture.individual == tag_of(50) for picture in labelled_pictures(trained, np.inf)[0]) == 12

            wait_for(lambda: "oak: online" in ringless("status", *here))
            assert f"oak runs {first}" in ringless("deploy", *here)
            write_table(tmp_path / "truth.csv", TRUTH_COLUMNS, station.play(later, tags=False))
            station.await_delivery()

            assert "oak runs 0002-" in ringless("enrol", "--deploy", *here)
            assert f"oak runs {first}\n" in ringless("rollback", *here)

    pictures, visits = score_replays(trained, [tmp_path / "truth.csv"], first)
    assert (visits.known, visits.strangers, visits.unanswered) == (len(KNOWN), len(STRANGERS), 0)
    assert visits.named_rightly >= 7
    assert visits.named_wrongly == pictures.named_wrongly == 0
    assert visits.strangers_unknown >= 2
    ringless("export", "visits", "--csv", tmp_path / "visits.csv", *here)
    exported = {(row["source"], row["bundle"], row["gap"]) for row in table(tmp_path / "visits.csv")}
    assert exported == {("model", first, "5.0"), ("tag", "", "5.0")}
    ringless("export", "identifications", "--csv", tmp_path / "birds.csv", *here)
    assert sum((trained.folder / row["file"]).exists() for row in table(tmp_path / "birds.csv")) >= 2 * len(later)


def test_a_users_own_folder_replays_with_made_up_tags(study, tmp_path):
    for number in range(3):
        write_noise(tmp_path / "birds" / ("robin" if number else "wren") / f"{number}.png", number)
    command = [sys.executable, "-m", "ringless_device"]
    options = ["--settings", add_station(study, "oak"), "--data", tmp_path / "card", "--truth", tmp_path / "truth.csv"]
    subprocess.run([*command, "replay", tmp_path / "birds", "--no-deliver", *options], check=True)
    truth = table(tmp_path / "truth.csv")
    names = [file.name[:10] for file in (tmp_path / "card" / "pictures").rglob("*.jpg") if "empty" not in file.name]
    assert sorted(names) == sorted(row["tag"] for row in truth)
    assert len(set(names)) == 2
    assert "18 reads" in subprocess.check_output([*command, "status", "--data", tmp_path / "card"], text=True)
