"""Loggers' files, from their text to reads. All the values are invented."""

import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringless_server.imports.loggers import log_file
from ringless_server.imports.reads import spool
from ringless_server.imports.reads.parsed_log import ParsedLog
from ringless_server.imports.reads.station_names import StationNames
from ringless_server.imports.run import ImportOptions
from ringless_shared.errors import RinglessError

TAG, ISO, WHEN = "0A11B2C3D4", "982000199702347", "2024-05-06 07:08:09"
COUNTER = "Date \tHmsec \tCounterID \tDur[ms] \tTagID_1 \tTagID_2[hex] \n"
SAMPLES = {
    f"{TAG}, 2, 05/06/2024 07:08:09\r\n": (TAG, "", "2"),
    "3D6.000BE7374B, 031, 1, 05/06/2024 07:08:09\r\n": (ISO, "", "1"),
    f"{COUNTER}2024-05-06 07:00:00\t1030 \tc7\t 162 bytes to file.\n{COUNTER}{WHEN}\t 12 \tc7 \t 75 \t{TAG}\n": (
        TAG,
        "c7",
        "",
    ),
    "00000000-000000.000 APRDL V1.1\n20240506-070809.000 Transponder: D2ECE7D001AF0001\n": (ISO, "", ""),
    f"Date;Time;Unit number;Antenna number;Transponder type;Transponder code\n2024-05-06;07:08:09;11;0;Trovan;{TAG}": (
        TAG,
        "11",
        "0",
    ),
    f"DTY,ARR,TTY,TAG,SCD,ANT\nS,{WHEN}.000,W,0000_000000005972,DS1,A1\n": ("0000_000000005972", "DS1", "A1"),
    f'"rfid" "time" "Feeder"\n"1" "{TAG}" "{WHEN}" "F 2"\n': (TAG, "F 2", ""),
    f"ID,Date,Time,Station\n{TAG},2024-05-06,07:08:09,oak\n": (TAG, "oak", ""),
    **{
        f"tag,time\n{TAG},{time}\n": (TAG, "", "")
        for time in ("20240506T090809+0200", "20240506070809", "1714979289", "45418.297326389", "07:08:09 6 May 2024")
    },
}


def _parsed(content, **columns):
    """Each read's tag, station, reader and time, and how many lines were left out."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "log.txt")).write_bytes(content if isinstance(content, bytes) else content.encode())
        log = ParsedLog(path, Path(folder), ImportOptions(columns=columns), [], UTC, None)
        readers = list(log.spool.texts["reader"])
        reads = [
            (tag, part.station, readers[reader], f"{datetime.fromtimestamp(utc, UTC):%F %T}")
            for part in log.parts()
            for tag, reader, utc in zip(
                part.tags.to_pylist(), part.rows["reader"], log.clock.times(part.rows).utc, strict=True
            )
        ]
    return reads, log.left_out.total()


@pytest.mark.parametrize(("text", "read"), SAMPLES.items(), ids=range(len(SAMPLES)))
def test_each_format_gives_its_read(text, read):
    assert _parsed(text)[0] == [(*read, WHEN)]


def test_a_user_names_or_numbers_the_columns_of_another_layout():
    rows, expected = f"oak;2024-05-06;07:08:09;x;{TAG}\n", [(TAG, "oak", "", WHEN)]
    with pytest.raises(RinglessError, match="--column tag=HEADING"):
        _parsed("Baum;Datum;Zeit;Tag;Chip\n" + rows)
    assert (
        _parsed("Baum;Datum;Zeit;Tag;Chip\n" + rows, tag="Chip", date="Datum", time="Zeit", station="Baum")[0]
        == expected
    )
    for separator in (";", "  "):
        assert _parsed(rows.replace(";", separator), tag="5", date="2", time="3", station="1")[0] == expected


@pytest.mark.parametrize("line", [2, 30, 41])
def test_a_stray_quote_is_named_in_whichever_block_it_stands(line, monkeypatch):
    monkeypatch.setattr(log_file, "BLOCK_CHARACTERS", 300)
    lines = ["tag,time,note"] + [f"{TAG},{WHEN},fine" for _ in range(40)]
    lines[line - 1] = f'{TAG},{WHEN},"wet'
    with pytest.raises(RinglessError, match=f"line {line}: a quote"):
        _parsed("\n".join(lines))


@given(st.lists(st.tuples(st.sampled_from([TAG, ISO, "junk"]), st.integers(13, 17), st.integers(0, 2)), min_size=1))
def test_every_line_is_a_read_or_is_counted_however_the_log_is_cut_into_blocks(lines):
    lines = [(TAG, 13, 0), *lines]
    reads = [(tag, f"2024-05-{day} 07:08:0{second}") for tag, day, second in lines]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(log_file, "BLOCK_CHARACTERS", 150)
        patch.setattr(spool, "ROWS_AT_ONCE", 3)
        found, left_out = _parsed("tag,time\n" + "".join(f"{tag},{time}\n" for tag, time in reads))
    assert sorted((tag, time) for tag, _, _, time in found) == sorted(read for read in reads if read[0] != "junk")
    assert len(found) + left_out == len(reads)


@given(
    st.sampled_from(list(SAMPLES)),
    st.integers(0, 130),
    st.integers(0, 4),
    st.binary(max_size=4) | st.text('"0:-+9,\n').map(str.encode),
)
def test_a_damaged_log_gives_reads_or_a_clear_error(text, place, cut, damage):
    with suppress(RinglessError):
        reads, _ = _parsed(text.encode()[:place] + damage + text.encode()[place + cut :])
        assert len(reads) == 1


@pytest.mark.parametrize(
    ("files", "stations"),
    [
        (["oak (1).csv", "oak - Copy.csv", "oak_2025-05-01.csv", "oakDATA_2016_01_25.TXT"], ["oak"] * 4),
        (["feeder (1).csv", "feeder (2).csv"], ["feeder (1)", "feeder (2)"]),
        (["oak/DATALOG.TXT", "elm/2024-05-01/DATALOG.TXT", "ash/20230614.CSV"], ["oak", "elm", "ash"]),
        (["May download/oak.txt", "2024/oak.txt"], ["oak", "oak"]),
    ],
)
def test_a_log_with_no_station_is_named_by_its_file_or_folder(files, stations):
    names = StationNames(paths := [Path("/study", file) for file in files], [], None)
    assert [names.of(path)[0] for path in paths] == stations


def test_one_name_in_several_folders_is_a_question():
    paths = [Path("/study", folder, "RF01DATA.TXT") for folder in ("north/top", "south/top")]
    with pytest.raises(RinglessError, match=r"north/top, south/top.*--station-from"):
        StationNames(paths, [], None).of(paths[0])
    for source, stations in (("name", ["RF01", "RF01"]), ("folder", ["north top", "south top"])):
        assert [StationNames(paths, [], source).of(path)[0] for path in paths] == stations
