import json
from dataclasses import replace
from datetime import date

from constructed.pictures import draw_season
from ringless_models.gallery import HELD_BACK, Gallery
from ringless_server.demo.season import tag_of
from ringless_server.evaluation.gate import examine
from ringless_server.fleet.credentials import add_station
from ringless_server.fleet.deployments import deployed
from ringless_server.imports.pictures import import_pictures
from ringless_server.registry.bundles import all_bundles, choose_bundle
from ringless_server.registry.decision import read_decision
from ringless_server.registry.provenance import read_provenance
from ringless_server.registry.training_files import read_training_files, write_training_files
from ringless_shared.protocol import bundle
from scaffold import KNOWN, altered


def _with_gallery(study, folder, change, tmp_path, file="gallery.npz"):
    files = {}
    for name in (file, f"{HELD_BACK}{file}"):
        change(Gallery.load(folder / (name if (folder / name).exists() else file))).save(tmp_path / "changed.npz")
        files[name] = (tmp_path / "changed.npz").read_bytes()
    return altered(study, folder.name, **files)


def test_a_worse_retrain_is_refused_and_used_by_nothing(trained, constructed, ringless):
    here, good = ["--study", trained.folder], choose_bundle(trained, None)
    ringless("deploy", *here)
    text = ringless(
        "retrain", "--only", "sight", "--steps", 1, "--weights", "none", "--seed", 7, "--deploy", *here, fails=True
    )
    assert "on 18 visits by birds that both know" in text and f"not deployed: it is worse than {good.name}" in text
    bad = all_bundles(trained)[-1]
    assert deployed(trained) == good.name and choose_bundle(trained, None) == good
    assert "worse beyond noise" in (bad / "report.html").read_text()
    assert "Nothing is new" in ringless("retrain", "--deploy", *here) and deployed(trained) == good.name
    assert "--force" in ringless("deploy", 2, *here, fails=True)
    ringless("deploy", 2, "--force", *here)
    assert deployed(trained) == bad.name

    provenance = read_provenance(bad)
    assert (provenance.parent, provenance.sight.setup.seed, provenance.finder.setup.seed) == (good.name, 7, 0)
    assert provenance.sight.setup.settings["sight"]["size"] == 64 and len(provenance.sight.setup.code) == 16
    assert read_training_files(bad, "finder") == read_training_files(good, "finder")
    assert all((trained.folder / used.file).exists() for used in read_training_files(bad, "sight"))


def test_the_gate_uses_only_birds_that_both_know_and_days_that_neither_has_seen(trained, ringless, tmp_path):
    here, first = ["--study", trained.folder], choose_bundle(trained, None)
    ringless("deploy", *here)
    days = {
        use: {used.day for used in read_training_files(first, "sight") if used.use == use}
        for use in ("training", "validation")
    }
    assert days["validation"] == {date(2025, 5, 4).toordinal()} and not days["training"] & days["validation"]
    shipped, held_back = (Gallery.load(first / f"{prefix}gallery.npz") for prefix in ("", HELD_BACK))
    assert len(shipped.vectors) > len(held_back.vectors)

    import_pictures(trained, [draw_season(tmp_path / "new", 0, [50], [date(2025, 5, day) for day in range(4, 9)], 3)])
    assert "on 18 visits" in ringless("enrol", "--deploy", *here)
    enrolled = all_bundles(trained)[-1]
    assert deployed(trained) == enrolled.name and tag_of(50) in Gallery.load(enrolled / "gallery.npz").names

    # A candidate that has trained on the only other day cannot be judged, however good it may be.
    learnt = altered(trained, enrolled.name, sight_onnx=(first / "sight.onnx").read_bytes() + b"\xf8\x7f\x01")
    write_training_files(
        learnt, "sight", [used._replace(use="training") for used in read_training_files(learnt, "sight")]
    )
    (learnt / "gate.json").unlink()
    assert "too thin" in ringless("deploy", *here, fails=True)
    assert choose_bundle(trained, None) == enrolled
    import_pictures(trained, [draw_season(tmp_path / "later", 0, KNOWN, [date(2025, 5, 9), date(2025, 5, 10)], 3)])
    assert "on 18 visits" in ringless("deploy", *here) and deployed(trained) == learnt.name


def test_a_bundle_that_names_anyone_is_worse_and_one_from_an_earlier_release_is_judged_on_later_days(
    trained, ringless, tmp_path
):
    first = choose_bundle(trained, None)
    ringless("deploy", "--study", trained.folder)
    reckless = _with_gallery(trained, first, lambda gallery: replace(gallery, threshold=-1), tmp_path)
    assert examine(trained, reckless, "").outcome == "worse"

    for file in (*first.glob("*.seen.json"), *first.glob(f"{HELD_BACK}*")):
        file.unlink()
    (finding,) = examine(trained, reckless, "").findings
    assert finding.outcome == "worse" and "names strangers" in finding.text, "that takes no fair day"
    timid = _with_gallery(trained, first, lambda gallery: replace(gallery, threshold=2), tmp_path)
    assert examine(trained, timid, "").outcome == "passed", "the same networks, and no fair day"
    with trained.store.begin() as connection:
        connection.exec_driver_sql("UPDATE pictures SET arrived = 9e9 WHERE day = '2025-05-04'")
    assert examine(trained, timid, "").outcome == "worse"


def test_voices_and_detectors_are_gated_too(heard, constructed, ringless, tmp_path):
    first = choose_bundle(heard, None)
    ringless("deploy", "--study", heard.folder)
    file = bundle.verify(first, None).voices["male"].gallery
    muddled = _with_gallery(heard, first, lambda gallery: replace(gallery, names=gallery.names[::-1]), tmp_path, file)
    (finding,) = examine(heard, muddled, "").findings
    assert finding.outcome == "worse" and finding.text.startswith("Voice")
    text = ringless("retrain", "--only", "detector", "--steps", 1, "--deploy", "--study", heard.folder, fails=True)
    assert "Detector, on" in text and read_decision(all_bundles(heard)[-1]).outcome == "worse"


def test_a_group_trains_on_its_own_stations_and_keeps_its_bundle_to_itself(trained, constructed, ringless):
    add_station(trained, "north", group="hill")
    first = choose_bundle(trained, None)
    ringless("retrain", "--group", "hill", "--only", "sight", "--steps", 1, "--deploy", "--study", trained.folder)
    own = choose_bundle(trained, None, "hill")
    assert (deployed(trained, "hill"), deployed(trained), choose_bundle(trained, None)) == (own.name, None, first)
    assert 0.4 < len(read_training_files(own, "sight")) / len(read_training_files(first, "sight")) < 0.6
    assert json.loads((own / "report.json").read_text())["group"] == "hill"
