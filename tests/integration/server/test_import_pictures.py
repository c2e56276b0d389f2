from datetime import date, datetime

import pytest
from PIL import Image

from ringless_models.vision.pictures import open_picture
from ringless_server.db import schema
from ringless_server.imports import pictures
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import list_media
from ringless_shared.io.tables import write_table
from scaffold import TAG, jpeg, noise, rows, table, write_noise


@pytest.fixture
def study(any_study):
    return any_study


def _listed(tmp_path, text, order=None):
    (tmp_path / "list.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    found = list(list_media([tmp_path / "list.csv"], order))
    return [(entry.path.relative_to(tmp_path).as_posix(), entry.individual, entry.moment) for entry in found]


def _stored(study):
    names = {row.picture: row.individual for row in rows(study, schema.labels)}
    return sorted(((names.get(row.id, ""), row.day) for row in rows(study, schema.pictures)), key=str)


@pytest.mark.parametrize(
    "text",
    [
        "file,individual,day\nin/a.jpg,Blue,2025-03-26\nb.jpg,011016BA90,2025-04-01\n",
        "\ufeffFile;Individual;Day\r\nin\\a.jpg;Blue;26.03.2025\r\n;;\r\nb.jpg;011016ba90;01.04.2025\r\n",
        "Spring pictures\n\nday\tindividual\tfile\n3/26/2025\t Blue \tin/a.jpg\n4/1/2025\t011016BA90\tb.jpg",
        'sep=,\n"file", "individual", "Recorded At"\r"in/a.jpg","Blue","26 March 2025"\rb.jpg,011016BA90,"Apr 1, 2025"',
        "file,individual,day\nin/a.jpg,Blue,45742\nb.jpg,011016BA90,20250401\n",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text, tmp_path):
    expected = [("in/a.jpg", "Blue", datetime(2025, 3, 26)), ("b.jpg", TAG, datetime(2025, 4, 1))]
    assert _listed(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,individual,day\na.jpg,Blue,01/04/2025", "line 2.*2025-01-04 or 2025-04-01.*--date-order"),
        ("file,individual,day\na.jpg,Blue,2025-03-26\nb.jpg,Blue,March", "line 3.*not a date"),
        ("file,individual,day\na.jpg,9.9823E+14,2025-03-26", "spreadsheet"),
        ("file,individual\na.jpg,Blue,Red", "more values"),
        ("picture,bird\na.jpg,Blue", "no header"),
        ("file,individual\na.jpg,Grün".encode("latin-1"), "UTF-8"),
    ],
)
def test_a_list_that_cannot_be_trusted_says_why(text, cause, tmp_path):
    with pytest.raises(RinglessError, match=cause):
        _listed(tmp_path, text)


@pytest.mark.parametrize("tag", ["985,121,030,333,183", "985 121 030 333 183", "985121030333183.0"])
def test_a_tag_that_a_spreadsheet_formatted_as_a_number_is_the_same_tag(tag, tmp_path):
    assert _listed(tmp_path, f"file;individual\na.jpg;{tag}")[0][1] == "985121030333183"


def test_an_ambiguous_list_follows_the_order_given(tmp_path):
    assert _listed(tmp_path, "file,individual,day\na.jpg,unknown,01/04/2025", "dmy") == [
        ("a.jpg", None, datetime(2025, 4, 1))
    ]


def test_folders_names_and_exif_give_labels_and_days_and_a_repeat_adds_nothing(study, ringless, tmp_path):
    folder = tmp_path / "in"
    write_noise(folder / "Blue" / "2025-03-01" / "a.JPG", 1)
    write_noise(folder / "2025-03-02" / "Blue" / "b.jpg", 2)
    write_noise(folder / "feeder 1" / f"{TAG}_2018-11-20_07-15-02.jpg", 3)
    write_noise(folder / "loose.jpg", 4)
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2025:03:05 10:00:00"
    (folder / "Blue" / "c.jpeg").write_bytes(jpeg(noise(5), exif=exif))
    (folder / "Blue" / "._c.jpeg").write_bytes(b"resource fork")
    assert "Imported 5 pictures" in ringless("import", "pictures", folder, "--study", study.folder)
    assert "Imported 0 pictures; 5 were" in ringless("import", "pictures", folder, "--study", study.folder)
    blue = [("Blue", date(2025, 3, day)) for day in (1, 2, 5)]
    assert _stored(study) == [("", None), (TAG, date(2018, 11, 20)), *blue]


def test_bad_files_are_named_and_the_good_ones_kept(study, ringless, tmp_path):
    write_noise(tmp_path / "good.jpg", 1)
    write_noise(tmp_path / "twice.jpg", 2)
    (tmp_path / "cut.jpg").write_bytes(jpeg(noise(3, 400, 400))[:9000])
    (tmp_path / "list.csv").write_text(
        "file,individual\ngood.jpg,../../x\ncut.jpg,A\ngone.jpg,A\ntwice.jpg,A\ntwice.jpg,B"
    )
    text = ringless("import", "pictures", tmp_path / "list.csv", "--study", study.folder)
    assert all(part in text for part in ("cut.jpg is damaged", "gone.jpg does not exist", "both A and B"))
    assert _stored(study) == [("", None), ("../../x", None)]
    assert len(list(study.media.rglob("*.jpg"))) == 2


def test_a_label_changes_only_on_request(study, ringless, tmp_path):
    command = ["import", "pictures", write_noise(tmp_path / "a.jpg", 1), "--study", study.folder, "--individual"]
    ringless(*command, "Blue")
    ringless(*command, "BLUE")
    assert "already labelled Blue" in ringless(*command, "Red", fails=True)
    ringless(*command, "Red", "--relabel")
    assert _stored(study) == [("Red", None)]


def test_pictures_are_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "a.jpg").write_bytes(jpeg(noise(1, 48, 32), exif=exif))
    assert open_picture(tmp_path / "a.jpg").size == (32, 48)


def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    write_table(tmp_path / "out.csv", ["individual", "score"], [["=1+1", -0.5]])
    assert table(tmp_path / "out.csv") == [{"individual": "'=1+1", "score": "-0.5"}]


def test_a_folder_that_holds_the_study_is_imported_without_the_studys_own_copies(study, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "AT_ONCE", 2)
    for number, bird in enumerate(["Ada", "Ada", "Ada", "Bo", "Bo"]):
        write_noise(tmp_path / bird / f"{number}.jpg", number)
    (tmp_path / "Ada" / "0 again.jpg").write_bytes((tmp_path / "Ada" / "0.jpg").read_bytes())
    first, again = (pictures.import_pictures(study, [tmp_path]) for _ in range(2))
    assert [(outcome.added, outcome.already, outcome.skipped) for outcome in (first, again)] == [(5, 1, []), (0, 6, [])]
    assert sorted(row.individual for row in rows(study, schema.labels)) == ["Ada"] * 3 + ["Bo"] * 2
    assert len(list(study.media.rglob("*.jpg"))) == 5


def test_a_picture_whose_file_was_lost_comes_back_when_it_is_imported_again(study, tmp_path):
    write_noise(tmp_path / "birds" / "Ada" / "1.jpg", 1)
    pictures.import_pictures(study, [tmp_path / "birds"])
    (study.media / rows(study, schema.pictures)[0].path).unlink()
    with study.store.begin() as connection:
        connection.execute(schema.pictures.update().values(arrived=None))
    assert pictures.import_pictures(study, [tmp_path / "birds"]).added == 1
    (row,) = rows(study, schema.pictures)
    assert row.arrived and (study.media / row.path).exists()
