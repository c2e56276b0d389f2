"""Reads are stored once however they come again, and every import of them can be undone."""

from datetime import datetime

import pytest

from ringless_server.curation.changes import undo
from ringless_server.db import schema
from ringless_server.imports.reads import spool
from ringless_server.imports.reads.clock_options import read_correction, read_offset
from ringless_server.imports.reads.importer import import_reads
from ringless_server.imports.run import ImportOptions
from ringless_shared.errors import RinglessError
from scaffold import OTHER_TAG, TAG, a_read, a_station, rows, send, with_settings


def _lines(*days, hour=9):
    return "".join(
        f"{tag} {day} {hour:02}:{turn:02}:{7 * minute:02}\n"
        for turn, day in enumerate(days)
        for minute, tag in enumerate((TAG, TAG, OTHER_TAG))
    )


def _bring(study, name, text, order=None, clock=None, **options):
    (path := study.folder.parent / name).write_text(text)
    correction = read_correction(clock, study.zone, None) if clock else None
    return import_reads(study, [path], correction=correction, options=ImportOptions(order=order), **options)


def _reads(study):
    return sorted((row.station, row.utc, row.tag, row.synchronised) for row in rows(study, schema.reads))


def _days(study):
    return sorted({(station, f"{study.local(utc):%F}", believed) for station, utc, _, believed in _reads(study)})


def test_a_second_download_adds_only_its_new_reads_whatever_it_is_called(study):
    first = _bring(study, "oak.txt", _lines("2025-05-01"))
    second = _bring(study, "oak (1).txt", _lines("2025-05-01", "2025-05-02"))
    third = _bring(study, "tuesday.txt", _lines("2025-05-01", "2025-05-02", "2025-05-03"))
    assert [(account.added, account.already) for account in (first, second, third)] == [(3, 0), (3, 3), (3, 6)]
    assert {read[0] for read in _reads(study)} == {"oak"} and not third.new_stations
    assert _bring(study, "oak.txt", _lines("2025-05-01")).change is None
    undo(study, first.change)
    undo(study, third.change)
    assert [day for _, day, _ in _days(study)] == ["2025-05-01", "2025-05-02"]
    undo(study, second.change)
    assert _reads(study) == []


def test_a_corrected_station_date_order_or_offset_moves_the_reads_and_undo_moves_them_back(any_study, monkeypatch):
    monkeypatch.setattr(spool, "ROWS_AT_ONCE", 2)
    study, text, states = any_study, _lines("03/04/2025", "04/04/2025", "04/03/2025"), []
    for options in (
        {"order": "mdy"},
        {"order": "dmy"},
        {"order": "dmy", "station": "elm"},
        {"order": "mdy", "station": "ash"},
        {"order": "mdy", "station": "ash", "zone": read_offset("-03:00")},
    ):
        before = _reads(study)
        states.append((_bring(study, "oak.txt", text, **options).change, before))
        assert len(_reads(study)) == 9 and _reads(study) != before
        for table in (schema.reads, schema.days):
            assert {row.station for row in rows(study, table)} == {options.get("station", "oak")}
        assert _bring(study, "oak.txt", text, **options).change is None
    with pytest.raises(RinglessError, match="Undo that first"):
        undo(study, states[1][0])
    for number, before in reversed(states):
        undo(study, number)
        assert _reads(study) == before
    assert rows(study, schema.replaced_reads) == rows(study, schema.days) == []


def test_a_log_that_shares_only_some_reads_with_another_station_is_a_question(study):
    _bring(study, "a.txt", "GR1DATA\n" + _lines("2025-05-01"))
    account = _bring(study, "b.txt", "GR2DATA\n" + _lines("2025-05-01", "2025-05-02"))
    assert "--station GR1 to add the rest there" in account.failure and len(_reads(study)) == 3


@pytest.mark.parametrize("export", ["reads", "feedr"])
def test_the_studys_own_export_adds_and_moves_nothing(export, study, ringless, tmp_path):
    a_station(study, "oak")
    send(study, "oak", [a_read(seconds) for seconds in (0.1234, 0.9996, 5)])
    _bring(study, "elm.txt", _lines("2025-05-01") + _lines("2025-05-01", hour=10), zone=read_offset("+01:00"))
    before = _reads(study)
    ringless("export", export, "--csv", tmp_path / "out.csv", "--study", study.folder)
    assert "Imported 0 reads; 9 were" in ringless("import", "reads", tmp_path / "out.csv", "--study", study.folder)
    assert _reads(study) == before


def test_a_change_of_the_studys_zone_doubles_nothing(study):
    text = f"tag,time\n{TAG},2025-05-01T09:00:00Z\n{TAG},2025-05-01 12:00:00\n"
    _bring(study, "oak.csv", text)
    _bring(study := with_settings(study, timezone="Pacific/Auckland"), "oak.csv", text)
    assert [f"{study.local(read[1]):%R}" for read in _reads(study)] == ["12:00", "21:00"]


@pytest.mark.parametrize("year", [1970, 2000, 2014])
def test_a_reset_clock_is_held_apart_until_its_true_offset_is_given(year, study):
    text = _lines("2025-04-28", f"{year}-01-01", f"{year}-01-03")
    assert "6 are from a clock that was unset" in " ".join(_bring(study, "oak.txt", text).notes)
    assert [believed for _, _, believed in _days(study)] == [False, False, True]
    _bring(study, "oak.txt", text, clock=f"{year}-01-03 10:00=2025-05-03 14:10")
    assert _days(study) == [("oak", day, True) for day in ("2025-04-28", "2025-05-01", "2025-05-03")]
    assert _reads(study)[-1][1] == datetime.fromisoformat("2025-05-03 13:12:14+02:00").timestamp()
    assert _bring(study, "oak.txt", text).change is None


def test_old_reads_are_believed_unless_the_clock_looks_reset(study):
    _bring(study, "oak.txt", _lines("2016-01-06", "2019-03-01"))
    _bring(study, "elm.txt", _lines("2025-03-01", "2018-06-11", hour=10))
    _bring(study, "ash.txt", text := _lines("2000-01-04", hour=11))
    _bring(study, "fir.txt", _lines("2012-01-01", "2012-01-20", hour=13))
    _bring(study, "gum.txt", _lines("2015-01-01", hour=14))
    held_apart = [day for _, day, believed in _days(study) if not believed]
    assert held_apart == ["2000-01-04", "2018-06-11", "2012-01-01", "2012-01-20"]
    _bring(study, "ash.txt", text, clock="0")
    assert ("ash", "2000-01-04", True) in _days(study)
    twice = _lines("2000-01-02", hour=12) + _lines("2000-01-01", hour=12)
    assert "reset more than once" in _bring(study, "yew.txt", twice, clock="2000-01-03=2025-05-03").failure


def test_a_column_that_may_tell_feeders_apart_is_not_dropped(study):
    text = f"{TAG},2025-05-01 09:00:00,oak\n{TAG},2025-05-01 09:05:00,elm\n"
    assert "more after each time, such as elm, oak" in _bring(study, "all.csv", text).failure
    account = _bring(study, "all.csv", "Chip,When,Feeder\n" + text, station="wood")
    assert account.added == 2 and account.unused_columns == {"what follows each time, such as 'elm'"}
