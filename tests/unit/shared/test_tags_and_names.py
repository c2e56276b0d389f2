from datetime import UTC, datetime

import pytest

from ringless_shared.io.media_names import picture_name, read_name
from ringless_shared.tags import parse_tag
from scaffold import TAG, a_picture


@pytest.mark.parametrize(
    "text", ["3D9.1C2DF852FF", "3d9.1c2df852ff", "985.121030333183", "985_121030333183", " 985121030333183 "]
)
def test_an_iso_tag_has_one_spelling(text):
    assert parse_tag(text) == "985121030333183"


@pytest.mark.parametrize(
    "text", ["", "0000000000", "011016BA9", "011016BA900", "OK", "?1", "FFF.FFFFFFFFFF", "０１１０１６ＢＡ９０"]
)
def test_junk_is_no_tag(text):
    assert parse_tag(text) is None


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("011016BA90_2018-11-20_07:15:02", (TAG, datetime(2018, 11, 20, 7, 15, 2), True)),
        ("011016ba90_2018-11-20_07-15-02", (TAG, datetime(2018, 11, 20, 7, 15, 2), True)),
        ("999_000000001008_2018-11-20_003", ("999000000001008", datetime(2018, 11, 20), False)),
        ("IMG_20240302_101112", (None, datetime(2024, 3, 2, 10, 11, 12), True)),
        ("20240302AB", (None, None, False)),
        ("IMG_0042", (None, None, False)),
    ],
)
def test_names_give_tag_and_time(stem, expected):
    assert read_name(stem) == expected


def test_a_stations_own_file_names_read_back():
    moment = datetime(2025, 5, 1, 7, 15, 2, tzinfo=UTC)
    picture = a_picture(0, b"x").model_copy(update={"id": "20240302abcd" + "0" * 20})
    name = picture_name(picture, moment)
    assert ":" not in name
    assert read_name(name.removesuffix(".jpg")) == (TAG, moment, True)
