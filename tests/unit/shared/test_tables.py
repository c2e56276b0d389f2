"""Tables as people save them, and the folders that they keep pictures in."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import read_dates
from ringless_shared.io.media_folders import FolderLayout
from ringless_shared.io.media_lists import describe_file
from ringless_shared.io.tables import TableOptions, read_aliased, read_table
from ringless_shared.tag_spellings import read_tags, whole_tag

COLUMNS = {"ring": ("band",), "notes": ()}


def _rows(text, **named):
    table = read_aliased(Path("t.csv"), text, COLUMNS, set(COLUMNS).issubset, "ring", TableOptions(columns=named))
    return [(row["ring"], row["notes"]) for _, row in table.rows]


@pytest.mark.parametrize(
    "text",
    [
        '"band"\t"notes"\n"1"\t"901"\t"a b"\n"2"\t"902"\t"c"\n',
        '"band" "notes"\n"first" "901" "a b"\n"second" "902" "c"\n',
        "band;notes\n17;901;a b\n40;902;c",
        '"","Band.","notes"\n"1",901,"a b"\n"2",902,"c"\n',
        "band,notes\n901,a b,\n902,c,\n",
    ],
)
def test_row_names_are_told_from_a_separator_at_the_end(text):
    assert _rows(text) == [("901", "a b"), ("902", "c")]


@pytest.mark.parametrize("text", ['A,"5 mm\nB,x\nC,y\n', 'A,"5 mm\nB,x\nC,3"\nD,y\n', 'A,"5 mm'])
def test_a_stray_quote_is_named_and_swallows_nothing(text):
    with pytest.raises(RinglessError, match=r"line 3: a quote"):
        _rows("ring,notes\nZ,z\n" + text)


def test_a_cell_may_have_line_breaks_and_inches():
    assert _rows('ring,notes\nA,"two\nlines"\nB,3" wing\n') == [("A", "two\nlines"), ("B", '3" wing')]


def test_a_named_column_counts_before_one_with_the_usual_heading():
    assert _rows("ring,Ring Nr (new),notes\nold,new,x\n", ring="ring nr (new)") == [("new", "x")]
    with pytest.raises(RinglessError, match="--column colour is not a column"):
        _rows("ring,notes\n", colour="ring")


def test_other_encodings_are_read_on_request_and_never_garbled(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("station\r\noak\r\nSjö\r\nSjå\r\n".encode("cp1252"))
    with pytest.raises(RinglessError, match=r"line 3.*--encoding"):
        read_table(path, ["station"])
    assert [row["station"] for _, row in read_table(path, ["station"], TableOptions("cp1252"))] == ["oak", "Sjö", "Sjå"]
    with pytest.raises(RinglessError, match="'hex' is not an encoding"):
        read_table(path, ["station"], TableOptions("hex"))


@given(st.text(alphabet='ab1 ,;\t"\n\r\0é', max_size=60))
def test_any_table_gives_rows_or_a_clear_error(text):
    with suppress(RinglessError):
        assert len(_rows("ring,notes\n" + text)) <= text.count("\n") + 1


@given(st.text(alphabet="0123459-/.: TZ+EMar", max_size=26))
def test_any_text_gives_a_date_and_a_tag_or_a_clear_error(text):
    tags, _, refused = read_tags([text], [])
    assert (text in tags) != (text in refused) and all(whole_tag(tag) == tag for tag in tags.values())
    with suppress(RinglessError):
        assert 1970 < read_dates({text: "here"})[text].year < 2200


def test_tags_of_64_bits():
    assert whole_tag("D2ECE7D001AF0001") == whole_tag("8000F5800BE7374B") == "982000199702347"
    assert whole_tag("0000_000000005972") == "0000_000000005972"
    assert whole_tag("0123456789abcdef") == "0123456789ABCDEF"
    assert whole_tag("0000_000000000000") is None


@pytest.mark.parametrize(
    ("path", "individual", "station"),
    [
        ("DCIM/100RECNX/IMG_1.JPG", None, None),
        ("101_BTCF/IMG_1.JPG", None, None),
        ("May check/DCIM/100EK113/IMG_1.JPG", None, None),
        ("Blue/DCIM/100EK113/IMG_1.JPG", "Blue", None),
        ("Gully/PBE/Gully__Cam1__2009-04-21__00-40-00(1).JPG", None, "Gully"),
        ("Red/Gully__2009-04-21__00-40-00(1).JPG", "Red", "Gully"),
        ("StationA/IMG_1.JPG", None, "StationA"),
        ("oak/IMG_1.JPG", None, "oak"),
        ("oak/Blue/IMG_1.JPG", "Blue", "oak"),
        ("Camilla/IMG_1.JPG", "Camilla", None),
    ],
)
def test_only_a_birds_folder_names_a_bird(path, individual, station):
    found = describe_file(Path("in", path), Path("in"), FolderLayout(stations={"oak"}, birds={"blue"}))
    assert (found.individual, found.station) == (individual, station)


def test_a_user_can_say_what_the_folders_are():
    found = describe_file(Path("in/Gully/week 2/Cam1/a.jpg"), Path("in"), FolderLayout(["station", "-", "individual"]))
    assert (found.individual, found.station) == ("Cam1", "Gully")
