"""What holds for every import: its account, a dry run, undo, and people's labels."""

import json

import pytest

from ringless_server.curation.birds import label
from ringless_server.curation.changes import changing, undo
from ringless_server.curation.group_naming import name_group
from ringless_server.db import schema
from ringless_server.demo.night import record
from ringless_server.imports.calls import import_calls
from ringless_server.imports.pictures import import_pictures
from scaffold import OTHER_TAG, TAG, rows, write_noise

_BOOKKEEPING = {"changes", "edits", "days", "basis"}


def _contents(study):
    tables = {name: rows(study, table) for name, table in schema.metadata.tables.items() if name not in _BOOKKEEPING}
    return tables, sorted(file for file in study.media.rglob("*") if file.is_file())


def _labels(study):
    return sorted((row.individual, row.source) for row in rows(study, schema.labels))


def test_every_import_can_be_tried_repeated_and_undone(any_study, ringless, tmp_path):
    write_noise(tmp_path / "pictures/Ada/2025-05-01.jpg", 1)
    write_noise(tmp_path / "other.jpg", 2)
    record(tmp_path / "sound/male/a.flac", 0, 1, [])
    box = {"shape_attributes": {"name": "rect", "x": 4, "y": 6, "width": 20, "height": 10}}
    files = {
        "reads": f"tag,time,station,sex,lat,lon\n{TAG},2025-05-01 09:00,oak,F,52,13\n",
        "birds": f"ring,tag,died\nA1,{OTHER_TAG},2025-06-30\n",
        "stations": "station,latitude,longitude,start\nelm,52,13,2025-01-30\n",
        "effort": "station,start,end\noak,2025-04-30,2025-05-30\n",
        "nests": "station,sex,start,end,individual\noak,m,2025-04-30,,Tahi\n",
        "boxes": json.dumps({"a": {"filename": "other.jpg", "regions": [box]}}),
    }
    paths = {kind: tmp_path / ("via.json" if kind == "boxes" else f"{kind}.csv") for kind in files}
    for kind, text in files.items():
        paths[kind].write_text(text)
    paths |= {"pictures": tmp_path / "pictures"} | dict.fromkeys(("calls", "background", "sounds"), tmp_path / "sound")
    empty = _contents(any_study)
    for kind, path in paths.items():
        command = ["import", kind, path, "--study", any_study.folder]
        assert "Would import 1 " in ringless(*command, "--dry-run") and _contents(any_study) == empty
        number = ringless(*command).partition("`ringless undo ")[2].partition("`")[0]
        imported = _contents(any_study)
        assert "undo" not in ringless(*command) and _contents(any_study) == imported != empty
        ringless("undo", number, "--study", any_study.folder)
        assert _contents(any_study) == empty
    assert len(rows(any_study, schema.changes)) == len(paths)
    assert len([file for file in (any_study.folder / "undone").rglob("*") if file.is_file()]) == 5


def test_the_account_names_all_that_was_given(study, ringless, tmp_path):
    write_noise(tmp_path / "in/Ada/2025-05-01_09-00-00.jpg", 1)
    write_noise(tmp_path / "b.jpg", 2)
    for name in ("clip.AVI", "notes.docx", "cut.jpg"):
        (tmp_path / "in" / name).write_text("x")
    (tmp_path / "list.csv").write_text("file,who,station,weather\nb.jpg,Bo,oak,wet\n")
    said = ringless(
        "import",
        "pictures",
        tmp_path / "in",
        tmp_path / "list.csv",
        "--column",
        "individual=who",
        "--study",
        study.folder,
    )
    for part in (
        "Files: 2 used, 1 skipped, 2 of other kinds left out.",
        "Left out: 1 video",
        "notes.docx",
        "cut.jpg is damaged",
        "Columns not used: weather.",
        "New birds: Ada, Bo.",
        "New stations: oak.",
        "1 from the file's name, taken as Europe/Berlin; 1 from nowhere",
    ):
        assert part in said


def test_no_import_alters_a_persons_label(study, ringless, tmp_path):
    picture = write_noise(tmp_path / "2025-05-01_09-00-01.jpg", 1)
    first = import_pictures(study, [picture], individual="Ada")
    with changing(study) as change:
        label(change, schema.labels, [rows(study, schema.pictures)[0].id], "Bo")
    (tmp_path / "list.csv").write_text(f"file,individual\n{picture.name},Bo\n{picture.name},Cy\n")
    (tmp_path / "oak.txt").write_text(f"{TAG} 2025-05-01 09:00:00\n{TAG} 2025-05-01 09:00:02\n")
    ringless("import", "reads", tmp_path / "oak.txt", "--study", study.folder)
    assert "a person labelled it" in import_pictures(study, [picture], individual="Cy", relabel=True).failure
    assert "both Bo and Cy" in import_pictures(study, [tmp_path / "list.csv"], relabel=True).skipped[0]
    joined = " ".join(import_pictures(study, [picture], station="oak", join=0, relabel=True).notes)
    assert "Labelled 0" in joined and "1 keep the label that a person gave" in joined
    assert "built on since" in ringless("undo", first.change, "--study", study.folder, fails=True)
    assert _labels(study) == [("Bo", "person")] and len(_contents(study)[1]) == 1


def test_naming_a_group_keeps_peoples_labels_and_can_be_done_again(study, tmp_path):
    import_pictures(study, [write_noise(tmp_path / f"{number}.jpg", number) for number in range(4)])
    checked, *others = group = [row.id for row in rows(study, schema.pictures)]
    with changing(study) as change:
        label(change, schema.labels, [checked], "Bo")

    def name(members, individual, left_out=()):
        with changing(study) as change:
            named = name_group(change, schema.labels, members, individual, left_out)
            change.text = f"Named {len(members)} visits {individual}"
        return named, change.number

    assert name(group, "Ada")[0] == (3, 1)
    assert name(others[:1], "Di")[0] == (0, 1)
    _, number = name(others[1:], "Cy", [checked, others[0]])
    assert [individual for individual, _ in _labels(study)] == ["Bo", "Cy", "Cy"]
    undo(study, number)
    assert [individual for individual, _ in _labels(study)] == ["Ada", "Ada", "Ada", "Bo"]


@pytest.mark.parametrize("noticed", [True, False])
def test_a_sound_whose_file_was_lost_comes_back_when_it_is_imported_again(noticed, study, tmp_path):
    record(tmp_path / "in/Tahi/a.flac", 0, 1, [])
    import_calls(study, [tmp_path / "in"])
    (study.media / rows(study, schema.sounds)[0].path).unlink()
    if noticed:
        with study.store.begin() as connection:
            connection.execute(schema.sounds.update().values(arrived=None))
    assert import_calls(study, [tmp_path / "in"]).added == 1
    (row,) = rows(study, schema.sounds)
    assert row.arrived and (study.media / row.path).exists()
