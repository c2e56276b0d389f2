import json

import numpy as np
import pytest
from pycocotools import mask as coco

from ringless_models.vision.outlines import Outline
from ringless_server.db import schema
from ringless_shared.io.tables import write_table
from scaffold import rows, write_noise

POLYGON = {"name": "polygon", "all_points_x": [4, 24, 24, 4], "all_points_y": [6, 6, 16, 16]}
BODY = np.zeros((32, 48), np.uint8, order="F")
BODY[6:16, 4:24] = 1


@pytest.fixture
def study(any_study):
    return any_study


def _coco(**annotation):
    return {
        "images": [{"id": 1, "file_name": "pictures/a.jpg", "width": 48, "height": 32}],
        "categories": [{"id": 1, "name": "Bird"}, {"id": 2, "name": "squirrel"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, **annotation},
            {"image_id": 1, "category_id": 2, "bbox": [30, 20, 10, 10]},
        ],
    }


def _via(regions):
    return {
        "a.jpg1": {"filename": "pictures/a.jpg", "regions": regions},
        "b.jpg2": {"filename": "b.jpg", "regions": []},
    }


@pytest.fixture
def imported(study, ringless, tmp_path):
    def run(content, name="boxes.json", fails=False):
        write_noise(tmp_path / "pictures" / "a.jpg", 1)
        if content is not None:
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        text = ringless("import", "boxes", tmp_path / name, "--study", study.folder, fails=fails)
        return text, [Outline(**bird) for row in rows(study, schema.outlines) for bird in row.birds]

    return run


@pytest.mark.parametrize(
    "content",
    [
        _coco(bbox=[4, 6, 20, 10]),
        _coco(segmentation=[[4, 6, 24, 6, 24, 16, 4, 16]]),
        _coco(bbox=[4, 6, 20, 10], segmentation={"size": [32, 48], "counts": coco.encode(BODY)["counts"].decode()}),
        _via({"0": {"shape_attributes": POLYGON}}),
        {
            "_via_img_metadata": _via(
                [{"shape_attributes": {"name": "rect", "x": 4, "y": 6, "width": 20, "height": 10}}]
            )
        },
    ],
)
def test_every_format_gives_the_same_bird(content, imported):
    imported(content)
    text, (outline,) = imported(content)
    assert "1 were there already" in text
    assert outline.box == (4, 6, 24, 16)
    assert (outline.mask(48, 32) != BODY).sum() <= 30


def test_vias_csv(imported, tmp_path):
    write_table(
        tmp_path / "via.csv", ["#filename", "region_shape_attributes"], [["pictures/a.jpg", json.dumps(POLYGON)]]
    )
    assert imported(None, "via.csv")[1][0].box == (4, 6, 24, 16)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "valid JSON"),
        ("[" * 100_000, "neither COCO nor VIA"),
        ([1, 2], "neither COCO nor VIA"),
        (_coco(bbox=[0.1, 0.1, 0.5, 0.5]), "under 2 pixels"),
        (_coco(bbox=[4, 6, float("nan"), 10]), "broken outline"),
        (_coco(bbox=[4, 6, 20, 10], segmentation=[[4, 6, 1e9, 6, 24, 16]]), "far outside"),
        (
            _coco(bbox=[4, 6, 20, 10])
            | {"images": [{"id": 1, "file_name": "pictures/a.jpg", "width": 96, "height": 64}]},
            "another size",
        ),
    ],
    ids=range(7),
)
def test_broken_annotations_say_why_and_store_nothing(content, cause, imported):
    text, outlines = imported(content, fails=True)
    assert cause in text
    assert not outlines
