"""Cameras' and recorders' times, and other programs' labels. The study's zone is Europe/Berlin."""

import json
import struct
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile
from hypothesis import given, strategies
from PIL import ExifTags, Image

from ringless_server.db import schema
from ringless_server.imports.annotations import read_annotations
from ringless_server.imports.selections import read_selections
from ringless_shared.errors import RinglessError
from scaffold import jpeg, noise, rows, write_noise


def _photograph(path, seed, **tags):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(jpeg(noise(seed), exif=exif))


def _record(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(seed).normal(0, 0.1, 9 * 8000), 8000)


def _times(study, table):
    ordered = sorted(rows(study, table), key=lambda row: row.path)
    return [f"{datetime.fromtimestamp(row.utc, UTC):%F %T}" for row in ordered]


def test_a_cameras_offset_and_a_reconyx_note_give_the_time(study, ringless, tmp_path):
    note = struct.pack("<17H", 0xF101, *[0] * 10, 9, 8, 7, 6, 5, 2024)
    _photograph(tmp_path / "cam/a.jpg", 1, DateTimeOriginal="2024:06:05 07:08:09", OffsetTimeOriginal="-03:00")
    _photograph(tmp_path / "cam/b.jpg", 2, DateTimeOriginal="2024:06:05 07:08:09", OffsetTimeOriginal="   :  ")
    _photograph(tmp_path / "cam/c.jpg", 3, MakerNote=note)
    assert "1 from Reconyx" in ringless("import", "pictures", tmp_path / "cam", "--study", study.folder)
    assert _times(study, schema.pictures) == ["2024-06-05 10:08:09", "2024-06-05 05:08:09", "2024-06-05 05:08:09"]


def test_the_order_of_a_cameras_files_places_the_hour_that_comes_twice(study, ringless, tmp_path):
    for number, clock in enumerate(["02:40", "02:10", "02:50", "03:05"]):
        _photograph(tmp_path / f"cam/IMG_{number}.jpg", number, DateTimeOriginal=f"2024:10:27 {clock}:00")
    assert "came twice" in ringless("import", "pictures", tmp_path / "cam", "--study", study.folder)
    assert [time[11:16] for time in _times(study, schema.pictures)] == ["00:40", "01:10", "01:50", "02:05"]


def test_a_calls_unclear_time_is_named(study, ringless, tmp_path):
    for seed, name in enumerate(["A_20241027_023000", "B_20240331_023000", "C_210522_231500"]):
        _record(tmp_path / f"calls/Ada/{name}.wav", seed)
    said = ringless("import", "calls", tmp_path / "calls", "--study", study.folder)
    assert all(words in said for words in ("came twice on 2024-10-27", "never came on 2024-03-31", "--date-order"))
    assert len(rows(study, schema.sounds)) == 2
    ringless("import", "calls", tmp_path / "calls", "--date-order", "dmy", "--study", study.folder)
    assert _times(study, schema.sounds)[2] == "2022-05-21 21:15:00"


_RAVEN = "Selection\tBegin Time (s)\tEnd Time (s)\t"
_SEGMENTS = [[1, 2, 0, 900, [{"species": "Wren", "calltype": "Not Specified"}]], [4, 6, 0, 900, [{"species": "Owl"}]]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.b.BirdNET.selection.table.txt", f"{_RAVEN}Common Name\n1\t1\t2\tWren\n2\t4\t6\tOwl\n3\t6\t9\tnocall"),
        ("a.b.Table.1.selections.txt", f"{_RAVEN}Species\tType\n1\t1\t2\tWren\tflight\n2\t4\t6\tOwl\t"),
        (
            "a.b.BirdNET.results.csv",
            "Start (s),End (s),Common name,File\n1,2,Wren,C:\\x\\a.b.wav\n4,6,Owl,C:\\x\\a.b.wav",
        ),
        ("a.b.BirdNET.results.txt", "1.0\t2.0\tWren\t0.9123\n4.0\t6.0\tOwl\t0.5000"),
        ("a.b.audacity.txt", "1\t2\tWren\n4\t6\tOwl"),
        ("a.b.wav.data", json.dumps([{"Duration": 9}, *_SEGMENTS])),
        ("a.b.WAV.data", json.dumps([[-1, "00:00:00", "Me", "", -1], [1, 2, 0, 9, ["Wren"]], [4, 6, 0, 9, "Owl"]])),
    ],
)
def test_every_label_table_gives_the_same_calls(name, text, study, ringless, tmp_path):
    _record(tmp_path / "sounds/ridge/a.b.wav")
    (tmp_path / "sounds/ridge" / name).write_text(text)
    assert "kinds are from the column" in ringless("import", "sounds", tmp_path / "sounds", "--study", study.folder)
    assert [row.selections for row in rows(study, schema.sounds)] == [[[1, 2, "wren"], [4, 6, "owl"]]]


_PICTURES = [{"id": name, "file_name": f"{name}.jpg"} for name in "abc"]
_FOUND = [
    {"category": "1", "conf": 0.9, "bbox": [0.4, 0.1, 0.2, 0.8]},
    {"category": "2", "conf": 1, "bbox": [0, 0, 1, 1]},
]
_CAMERA_TRAPS = {
    "images": _PICTURES,
    "categories": [{"id": 0, "name": "empty"}, {"id": 1, "name": "wren"}],
    "annotations": [
        {"image_id": "a", "category_id": 1, "bbox": [10, 40, 80, 20], "attributes": {"rotation": 90}},
        {"image_id": "b", "category_id": 0},
        {"image_id": "c", "category_id": 1},
    ],
}
_CVAT = """<annotations><image name="a.jpg" width="100" height="100">
<box label="wren" xtl="10" ytl="40" xbr="90" ybr="60" rotation="270"/></image>
<image name="b.jpg" width="100" height="100"/></annotations>"""


@pytest.mark.parametrize(
    ("name", "text", "empty"),
    [
        ("traps.json", json.dumps(_CAMERA_TRAPS), [[]]),
        ("annotations.xml", _CVAT, [[]]),
        ("md.json", json.dumps({"images": [{"file": "a.jpg", "detections": _FOUND}, {"file": "b.jpg"}]}), []),
    ],
)
def test_every_file_of_boxes_gives_the_same_bird(name, text, empty, study, ringless, tmp_path):
    for seed, picture in enumerate(_PICTURES):
        write_noise(tmp_path / picture["file_name"], seed, width=100, height=100)
    (tmp_path / name).write_text(text)
    ringless("import", "boxes", tmp_path / name, "--study", study.folder)
    boxes = sorted([bird["box"] for bird in row.birds] for row in rows(study, schema.outlines))
    assert boxes == [*empty, [[40, 10, 60, 90]]]


_SAMPLES = [
    (read_annotations, "a.json", json.dumps(_CAMERA_TRAPS)),
    (read_annotations, "a.json", json.dumps({"images": [{"file": "a.jpg", "detections": _FOUND}]})),
    (read_annotations, "a.xml", _CVAT),
    (read_selections, "a.data", json.dumps(_SEGMENTS)),
    (read_selections, "a.txt", f"{_RAVEN}Species\n1\t1\t2\tWren"),
    (read_selections, "a.txt", "1\t2\tWren\n4\t6\tOwl"),
]


@pytest.mark.parametrize(("read", "name", "text"), _SAMPLES, ids=range(len(_SAMPLES)))
@given(
    strategies.integers(0, 400),
    strategies.integers(0, 9),
    strategies.binary(max_size=4) | strategies.sampled_from([b"null", b"[]", b"1e999", b'"']),
)
def test_a_damaged_file_gives_a_result_or_a_clear_error(read, name, text, tmp_path_factory, place, length, other):
    content, file = text.encode(), tmp_path_factory.getbasetemp() / name
    file.write_bytes(content[: place % len(content)] + other + content[place % len(content) + length :])
    with suppress(RinglessError):
        assert isinstance(read(file), dict | tuple)
