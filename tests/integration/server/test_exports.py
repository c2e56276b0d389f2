import json
import re
from datetime import date
from pathlib import Path

import frictionless
import jsonschema
import networkx
import pandas as pd
import pytest
from pycocotools.coco import COCO

from constructed.pictures import draw_season
from ringless_server.curation import birds
from ringless_server.curation.changes import changing
from ringless_server.db import schema
from ringless_server.demo.season import tag_of
from ringless_server.fleet.credentials import add_station
from ringless_server.imports.pictures import import_pictures
from ringless_server.imports.selections import read_selections
from ringless_server.registry.bundles import choose_bundle
from scaffold import KNOWN, OTHER_TAG, STRANGERS, TAG, a_read, a_visit, rows, send, table

DAY, ODD = 86_400, "=Bob */ b"
NORTH = 51.7749123


@pytest.fixture
def export(any_study, ringless, tmp_path):
    """Two flocks at oak and one at elm, over three days. The model is wrong about one tagged bird and one untagged."""
    study = any_study
    add_station(study, "oak", latitude=NORTH, longitude=-1.3412345)
    add_station(study, "elm_2", latitude=NORTH + 0.001, longitude=-1.3412345)
    a_visit(study, "oak", 10, said=OTHER_TAG, tag=TAG)
    a_visit(study, "oak", 30, said=OTHER_TAG)
    a_visit(study, "oak", 50, said="unknown")
    a_visit(study, "oak", 70, said="not ours")
    corrected = a_visit(study, "oak", 2 * DAY, said=TAG)
    a_visit(study, "oak", 2 * DAY + 20, said=TAG, tag=TAG)
    send(study, "elm_2", [a_read(2 * DAY + 500 + second, OTHER_TAG) for second in (0, 3, 6)])
    with changing(study, "ann") as change:
        birds.label(change, schema.labels, corrected, ODD)
        birds.merge(change, TAG, "Ada")
        birds.describe(change, "Ada", {"sex": "F", "ring": "A1"})

    def run(what, name, *options, fails=False):
        flag = {".csv": "--csv", ".parquet": "--parquet"}.get(Path(name).suffix, "--out")
        text = ringless("export", what, flag, tmp_path / name, *options, "--study", study.folder, fails=fails)
        return text if fails else tmp_path / name

    run.study = study
    return run


def _cells(path, *columns):
    return [tuple(row[column] for column in columns) for row in table(path)]


def test_each_visit_comes_once_and_says_where_its_identity_is_from(export):
    assert _cells(export("visits", "v.csv"), "individual", "source", "model_said", "bundle", "reads") == [
        ("Ada", "tag", OTHER_TAG, "old", "4"),
        (OTHER_TAG, "model", OTHER_TAG, "old", "0"),
        ("unknown", "model", "unknown", "old", "0"),
        (f"'{ODD}", "person", "Ada", "old", "0"),
        ("Ada", "tag", "Ada", "old", "4"),
        (OTHER_TAG, "tag", "", "", "3"),
    ]
    assert [name for (name,) in _cells(export("visits", "v.csv", "--source", "model"), "individual")] == [
        OTHER_TAG,
        OTHER_TAG,
        "unknown",
        "Ada",
        "Ada",
    ]
    assert len(table(export("visits", "v.csv", "--source", "tag", "--gap", 2, "--since", "2025-05-03"))) == 4
    assert _cells(export("identifications", "i.csv"), "source")[::2] == [
        ("tag",),
        ("model",),
        ("model",),
        ("model",),
        ("person",),
        ("tag",),
    ]


def test_parquet_holds_what_csv_does_with_types(export):
    for what, time in (("reads", "time"), ("visits", "end"), ("identifications", "time"), ("birds", "last_seen")):
        plain, typed = pd.read_csv(export(what, "t.csv"), dtype=str), pd.read_parquet(export(what, "t.parquet"))
        assert list(plain) == list(typed) and str(typed[time].dt.tz) == "Europe/Berlin"
        assert list(pd.to_datetime(plain[time])) == list(typed[time])
        assert list(plain.individual.str.lstrip("'")) == list(typed.individual)
    assert len(pd.read_parquet(export("calls", "t.parquet"))) == 0


def test_a_visit_over_midnight_is_one_visit(study, ringless, tmp_path):
    send(study, "oak", [a_read(36_000 + second) for second in range(-8, 8000, 4)])
    ringless("export", "visits", "--csv", tmp_path / "v.csv", "--study", study.folder)
    assert _cells(tmp_path / "v.csv", "start", "reads") == [("2025-05-01T23:59:52.000+02:00", "2002")]


def test_flocks_as_a_matrix_and_a_network(export):
    matrix = pd.read_csv(path := export("gbi", "gbi.csv"))
    assert matrix.to_dict("list") == {OTHER_TAG: [1, 1, 0], f"'{ODD}": [0, 0, 1], "Ada": [1, 0, 1]}
    assert _cells(path.with_name("gbi-groups.csv"), "station", "by_tag", "by_model", "bundles")[0] == (
        "oak",
        "1",
        "1",
        "old",
    )
    graph = networkx.read_graphml(export("network", "n.graphml"))
    assert (graph["Ada"][OTHER_TAG]["weight"], graph["Ada"][ODD]["weight"], len(graph.edges)) == (1 / 3, 1 / 2, 2)
    assert (graph.nodes["Ada"]["sex"], graph.nodes[ODD]["by_person"]) == ("female", 1)


def test_capture_histories(export):
    assert _cells(export("mark", "m.csv"), "ch", "source") == [("101", "model tag"), ("001", "person"), ("101", "tag")]
    inp = export("mark", "m.inp", "--occasion-days", 2, "--source", "tag").read_text()
    assert re.sub(r"/\*.*?\*/", "", inp).split() == ["01", "1;", "11", "1;"]
    assert re.sub(r"/\*.*?\*/", "", export("mark", "m.inp").read_text()).split()[::2] == ["101", "001", "101"]
    folder = export("secr", "secr")
    traps, captures = (
        pd.read_csv(folder / name, sep=r"\s+", comment="#", header=None, dtype=str)
        for name in ("traps.txt", "captures.txt")
    )
    assert traps.values.tolist() == [["elm-2", "0.0", "55.6", "001"], ["oak", "0.0", "-55.6", "111"]]
    assert captures.shape == (5, 4) and ["1", "Ada", "3", "oak"] in captures.values.tolist()


@pytest.mark.parametrize(("what", "name"), [("feedr", "out/f.csv"), ("camtrap-dp", "out"), ("secr", "out")])
def test_positions_are_given_exactly_only_when_asked_for(what, name, export, tmp_path):
    def written(*options):
        export(what, name, *options)
        return " ".join(file.read_text() for file in (tmp_path / "out").iterdir())

    assert not re.search(r"51\.77|1\.34", written())
    assert re.search(r"51\.77", written("--exact-coordinates"))


def test_feedrs_table_comes_back_as_the_same_reads(export, ringless, tmp_path):
    assert _cells(export("feedr", "f.csv"), "animal_id", "time", "logger_id", "sex", "lat")[0] == (
        "Ada",
        "2025-05-01 13:00:09",
        "oak",
        "female",
        "51.8",
    )
    ringless("init", tmp_path / "other", "--timezone", "Europe/Berlin")
    assert f"Imported {len(rows(export.study, schema.reads))} reads" in ringless(
        "import", "reads", tmp_path / "f.csv", "--study", tmp_path / "other"
    )


def test_coco_and_crops(export, ringless, tmp_path):
    coco = COCO(export("coco", "coco.json"))
    assert len(coco.imgs) == 12 and all(
        (export.study.folder / image["file_name"]).exists() for image in coco.imgs.values()
    )
    assert {
        (annotation["individual"], annotation["source"], annotation["category_id"]) for annotation in coco.anns.values()
    } >= {("Ada", "tag", 1), ("not ours", "model", 2)}
    crops = export("crops", "crops")
    assert sorted((folder.name, len(list(folder.iterdir()))) for folder in crops.glob("*/") if folder.is_dir()) == [
        ("Ada", 4),
        ("_Bob_b", 2),
    ]
    assert "not empty" in export("crops", "crops", fails=True)
    assert len(table(export("crops", "guesses", "--source", "model") / "crops.csv")) == 8


def test_camtrap_dp_is_valid(export, real_data):
    folder, schemas = export("camtrap-dp", "package", "--species", "Parus major"), real_data / "camtrap-dp-schemas"
    package, profile = (
        json.loads(file.read_text()) for file in (folder / "datapackage.json", schemas / "camtrap-dp-profile.json")
    )
    # The profile's two references to the internet are to what frictionless checks below, and to GeoJSON.
    del profile["allOf"][0], profile["allOf"][0]["properties"]["spatial"]["$ref"]
    jsonschema.validate(package, profile)
    del package["profile"]
    for resource in package["resources"]:
        resource["schema"] = json.loads((schemas / resource["schema"].rpartition("/")[2]).read_text())
    report = frictionless.Package(package, basepath=str(folder)).validate()
    assert report.valid, report.flatten(["type", "note"])
    assert [task.stats["rows"] for task in report.tasks] == [1, 12, 17]
    events = [row for row in table(folder / "observations.csv") if row["observationLevel"] == "event"]
    assert [(row["individualID"], row["classifiedBy"]) for row in events[:2]] == [
        ("Ada", "PIT tag"),
        (OTHER_TAG, "Ringless bundle old"),
    ]


def test_a_seasons_reidentification_comes_from_one_bundle_with_its_error_rates(trained, ringless, tmp_path):
    here, name = ["--study", trained.folder], choose_bundle(trained, None).name
    command = ["export", "visits", "--bundle", 1, "--since", "2025-05-20", "--csv", tmp_path / "v.csv", *here]
    listing = draw_season(tmp_path / "later", 0, [*KNOWN, *STRANGERS], [date(2025, 5, 21)], 3)
    import_pictures(trained, [listing], station="north")
    content = min((tmp_path / "later").glob("2025*.jpg")).read_bytes()
    a_visit(trained, "oak", 21 * DAY, said="somebody", bundle="old", content=content)
    assert "Run `ringless reidentify" in ringless(*command, fails=True)
    ringless("reidentify", *here)
    assert "0 new pictures" in ringless("reidentify", "--bundle", name, *here)
    assert "by known birds, named wrongly: 0 of 9" in ringless(*command)
    visits, errors = table(tmp_path / "v.csv"), table(tmp_path / "v-errors.csv")
    assert {(visit["bundle"], visit["source"]) for visit in visits} == {(name, "model")} and len(visits) == 13
    assert len({visit["individual"] for visit in visits} & set(map(tag_of, KNOWN))) >= 7
    assert {(error["birds"], error["of"]) for error in errors} == {("known birds", "9"), ("strangers", "3")}
    ringless(*command[:4], *command[6:])
    assert table(tmp_path / "v-errors.csv") == errors, "the days that it learnt from never count"
    ringless("export", "visits", "--since", "2025-05-22", "--csv", tmp_path / "live.csv", *here)
    assert _cells(tmp_path / "live.csv", "individual") == [("somebody",)], "what the station said is kept"
    ringless("export", "crops", "--since", "2025-05-21", "--until", "2025-05-21", "--out", tmp_path / "crops", *here)
    assert 30 <= len(table(tmp_path / "crops/crops.csv")) <= 36, "the finder cuts out those that have no box yet"


def test_calls_reidentified_and_as_raven_tables(heard, ringless, tmp_path):
    here = ["--study", heard.folder]
    assert "96 calls" in ringless("reidentify", *here)
    assert "cannot be measured" in ringless("export", "calls", "--bundle", 1, "--csv", tmp_path / "calls.csv", *here)
    assert len(table(tmp_path / "calls.csv")) == 96
    ringless("export", "raven", "--out", tmp_path / "raven", *here)
    marks = {name: own for file in (tmp_path / "raven").iterdir() for name, own in read_selections(file).items()}
    calls = {Path(row.path).name: row for row in rows(heard, schema.sounds) if row.purpose == "call"}
    assert set(marks) == set(calls)
    assert all(
        kind == calls[name].kind and end == pytest.approx(calls[name].seconds, abs=0.01)
        for name, own in marks.items()
        for _, end, kind in own
    )
