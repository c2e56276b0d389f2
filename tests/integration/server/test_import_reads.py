"""Loggers' files, ringing lists, and pictures joined with reads."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from PIL import ExifTags, Image

from ringless_server.db import schema
from ringless_shared.tag_spellings import read_tags, whole_tag
from scaffold import OTHER_TAG, TAG, jpeg, make_study, noise, rows, table

ISO = "985121030333183"


@pytest.fixture
def run(any_study, ringless, tmp_path):
    def import_text(text, *options, what="reads", name="log.txt", fails=False):
        (tmp_path / name).write_bytes(text.encode())
        return ringless("import", what, tmp_path / name, *options, "--study", any_study.folder, fails=fails)

    def exported(what="reads", *columns):
        ringless("export", what, "--csv", tmp_path / "out.csv", "--study", any_study.folder)
        return [
            tuple(row[column] for column in columns or ("tag", "time", "station"))
            for row in table(tmp_path / "out.csv")
        ]

    import_text.exported = exported
    return import_text


@pytest.mark.parametrize(
    ("files", "count", "said"),
    [
        ("feedr/exp2/*", 15_977, "'0000000000' is a reader's noise"),
        ("feedr/import_tests/finches*", 412, "Repaired the tag 620000514"),
        ("oregon/orfid_data_file.txt", 238, "at RD1"),
        ("oregon/orfid_old_data_file.txt", 176, "1 are from a clock that was unset or in the future"),
        ("biomark/*", 4, "49 reads are of the reader's own test tags"),
    ],
)
def test_real_logs_are_taken_whole_and_once(files, count, said, real_data, study, ringless):
    command = ["import", "reads", *sorted((real_data / "rfid-logs").glob(files)), "--study", study.folder]
    text = ringless(*command)
    assert f"Imported {count} reads" in text and said in text and "Europe/Berlin" in text
    assert "Imported 0 reads" in ringless(*command)
    assert len(rows(study, schema.reads)) == count


def test_real_logs_in_three_date_orders_are_the_same_reads(real_data, ringless, tmp_path):
    found = set()
    for file in (real_data / "rfid-logs/feedr/import_tests").glob("logger_*"):
        ringless("import", "reads", file, "--study", (study := make_study(tmp_path / file.stem)).folder)
        found.add(tuple(sorted((row.utc, row.tag, row.station) for row in rows(study, schema.reads))))
    assert len(found) == 1 and len(found.pop()) > 2


@pytest.mark.parametrize(
    "text",
    [
        f"OAKDATA\r{ISO} 03/26/25 09:15:02\r",
        f"OAKDATA\r\0\0\0\r{ISO} 26.3.2025 9:15:02 AM",
        "250326091502 M 985_121030333183\r\n",
        "MSG: 01 00 03/26/2025 09:00:00.000 On\nTAG: 01 03 03/26/2025 09:15:02.000 3D9.1C2DF852FF\n",
        "26-03-2025 09:15:02 01 TAG *3D9.1C2DF852FF\n",
        "Type,Date,Time,Duration,Type,Tag ID\nD,2025-03-26,09:15:02.00,00:00:01.20,HA,985_121030333183,3,2\n",
        "DTY\tARR\tTTY\tTAG\nE\t2025-03-26 09:00:00.000\nS\t2025-03-26 09:15:02.000\tA\t985_121030333183\n"
        "S\t2025-03-26 09:16:00.000\tP\t985_121030333184\n",
        'Spring\n\n"Animal ID";"Date";"Time"\n;;\n9,85121030333183E+14;26 Mar 2025;09:15:02\n',
        "tag,time\n985.121030333183,2025-03-26T08:15:02Z\nnonsense,2025-03-26 10:00\n985121030333183,soon\n",
    ],
)
def test_every_format_and_spelling_gives_the_same_read(text, run):
    run(text, "--station", "oak")
    assert run.exported() == [(ISO, "2025-03-26T09:15:02.000+01:00", "oak")]


def test_repeats_within_a_file_are_kept_and_a_later_download_adds_only_what_is_new(run):
    line = f"{TAG} 2025-05-01 09:00:00\r"
    assert "Imported 3 reads" in run("GR1DATA\r" + 3 * line)
    assert "Imported 1 reads; 3 were" in run("gr1DATA\r" + 3 * line + line.replace("09:", "10:"), name="later.txt")
    text = run("GR1DATA\r" + 3 * line, "--offset", "+01:00")
    assert (
        "Imported 0 reads" in text
        and "taken as UTC+01:00" in text
        and "3 that were there already have been moved" in text
    )
    assert run.exported() == [(TAG, "2025-05-01T10:00:00.000+02:00", "GR1")] * 4


def test_day_and_month_are_never_guessed(run):
    assert "--date-order" in run(f"{TAG} 03/04/2025 09:00:00\n", fails=True)
    assert run.exported() == []
    run(f"{TAG} 03/04/2025 09:00:00\n", "--date-order", "dmy")
    assert run.exported()[0][1].startswith("2025-04-03")


def test_summer_time(run):
    assert "give that with --offset" in run(f"{TAG} 2025-03-30 02:30:00\n", fails=True)
    run("".join(f"{TAG} 2025-10-26 02:{minute}:00\n" for minute in (10, 50, 10)))
    assert [read[1][11:] for read in run.exported()] == [
        "02:10:00.000+02:00",
        "02:50:00.000+02:00",
        "02:10:00.000+01:00",
    ]


@pytest.mark.parametrize(
    ("text", "known", "tag"),
    [
        ("620000514", [], OTHER_TAG),
        ("620,000,514.00", [], OTHER_TAG),
        ("62000040000", [], None),
        ("62000040000", ["06200004E4"], "06200004E4"),
        ("6.200004E+10", ["06200004E4"], "06200004E4"),
        ("6.20E+10", ["06200004E4"], None),
        ("9.85121E+14", [ISO], None),
        ("985121000000000", [ISO], None),
        ("985.12103033318", [ISO], None),
        ("12", [], None),
    ],
)
def test_a_damaged_tag_is_repaired_only_where_one_reading_is_possible(text, known, tag):
    tags, _, refused = read_tags([text], known)
    assert tags.get(text) == tag and (text in refused) == (tag is None)


@given(
    st.from_regex(r"0{0,3}[1-9][0-9]{5,8}E?[0-9]", fullmatch=True).filter(lambda tag: len(tag) == 10),
    st.integers(2, 15),
)
def test_a_repair_never_gives_another_tag(tag, digits):
    for text in (str(int(float(tag))), f"{float(tag):.{digits}E}"):
        assert read_tags([text], [tag])[1].get(text, tag) == tag


def test_spellings():
    spellings = ["3d9.1c2df852ff", "3D91C2DF852FF", "985 121030333183", "985,121,030,333,183", f"'{ISO}", f'="{ISO}"']
    assert set(map(whole_tag, spellings)) == {ISO}
    assert whole_tag("01:10:16:ba:90") == whole_tag("0x011016ba90") == TAG


RINGING = [
    ["Ringing 2025"],
    [],
    ["Ring No", "PIT tag", "Sex"],
    ["ab 1", 620000514, "F"],
    ["AB 1", int(ISO), None],
    ["AB2", TAG, "m"],
]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_ringing_list_makes_one_bird_of_its_tags(suffix, run, any_study, ringless, tmp_path):
    run("".join(f"{tag} 2025-05-01 09:0{turn}:00\n" for turn, tag in enumerate((OTHER_TAG, ISO, TAG))))
    (tmp_path / "list.csv").write_text("\n".join(";".join(str(cell or "") for cell in row) for row in RINGING))
    book = Workbook()
    for row in RINGING:
        book.active.append(row)
    book.save(tmp_path / "list.xlsx")
    command = ["import", "birds", tmp_path / f"list.{suffix}", "--study", any_study.folder]
    assert "Repaired the tag 620000514" in ringless(*command)
    assert "Imported 0 birds" in ringless(*command)
    assert run.exported("birds", "individual", "sex", "tags", "visits") == [
        ("AB 1", "female", f"{OTHER_TAG}|{ISO}", "2"),
        ("AB2", "male", TAG, "1"),
    ]
    text = run(f"ring,tag\nAB3,{TAG}\nAB4,0620000001\nAB5,0620000001\nAB6,9.85E+14\n", what="birds")
    assert all(part in text for part in (f"line 2: tag {TAG} is AB2's", "more than one bird", "line 5: '9.85E+14'"))
    ringless("undo", 2, "--study", any_study.folder)
    assert run.exported("reads", "individual") == [(OTHER_TAG,), (ISO,), (TAG,)]


def test_pictures_are_labelled_by_a_separate_loggers_reads_only_if_the_clocks_agree(run, any_study, ringless, tmp_path):
    random, start, lines, truth = np.random.default_rng(0), datetime(2025, 5, 1, 9), [], {}
    (camera := tmp_path / "camera").mkdir()
    for visit, second in enumerate(np.cumsum(random.integers(12, 60, 30)).tolist()):
        tag = truth[f"IMG_{visit}"] = (TAG, OTHER_TAG)[random.integers(2)]
        lines += [f"{tag} {start + timedelta(seconds=second + step)}" for step in range(5)]
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
            f"{start + timedelta(seconds=second + 2 - 3625):%Y:%m:%d %T}"
        )
        (camera / f"IMG_{visit}.JPG").write_bytes(jpeg(noise(visit), exif=exif))
    (camera / "._IMG_1.JPG").write_bytes(b"twin")
    (camera / "cut.jpg").write_bytes(jpeg(noise(99))[:700])
    run("\n".join([*lines, lines[2].replace(lines[2][:10], "0620000001")]), "--station", "Oak")
    command = ["import", "pictures", camera, "--station", "oak", "--join-reads", "--study", any_study.folder]
    assert "with --clock-offset 3625 100% would" in ringless(*command, fails=True)
    assert rows(any_study, schema.labels) == []
    text = ringless(*command, "--clock-offset", 3625)
    assert (
        "Labelled 29" in text and "1 have no label, since two tags were read" in text and "cut.jpg is damaged" in text
    )
    paths = {row.id: row.path.rpartition("/")[2].rpartition("_")[0] for row in rows(any_study, schema.pictures)}
    assert all(truth[paths[row.picture]] == row.individual for row in rows(any_study, schema.labels))
    assert len(run.exported("visits", "individual")) == 31


def test_a_folder_from_the_papers_script(run, any_study, ringless, tmp_path):
    (folder := tmp_path / "paper" / TAG).mkdir(parents=True)
    for second, mark in ((2, ":"), (4, "-")):
        (folder / f"{TAG}_2018-11-20_07{mark}15{mark}0{second}.jpg").write_bytes(jpeg(noise(second)))
    ringless("import", "pictures", folder.parent, "--station", "oak", "--study", any_study.folder)
    assert run.exported("visits", "individual", "source", "start", "pictures") == [
        (TAG, "tag", "2018-11-20T07:15:02.000+01:00", "2")
    ]


def test_a_stations_name_loses_what_a_terminal_would_obey(run):
    said = run(f"tag,time,station\n{TAG},2025-05-01 10:00:00,big\x1b  oak\n")
    assert "\x1b" not in said and run.exported("reads", "station") == [("big oak",)]
