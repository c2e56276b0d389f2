"""Ringing lists, sites and effort: facts with dates."""

from datetime import date, datetime

import pytest

from ringless_server.curation.changes import undo
from ringless_server.db import schema
from ringless_server.evidence.names import Names
from ringless_server.evidence.sites import Sites
from ringless_server.imports.birds import import_birds
from ringless_server.imports.effort import import_effort
from ringless_server.imports.places import import_places
from ringless_shared.errors import RinglessError
from scaffold import OTHER_TAG, TAG, rows


@pytest.fixture
def bring(study, tmp_path):
    def run(importer, text, *arguments):
        (tmp_path / "table.csv").write_text(text)
        return importer(study, tmp_path / "table.csv", *arguments)

    return run


def _names(study):
    with study.store.connect() as connection:
        return Names(connection)


def _utc(study, text):
    return datetime.fromisoformat(text).replace(tzinfo=study.zone).timestamp()


def test_a_row_for_each_capture_gives_each_bird_once(study, bring):
    text = (
        "record_type,ring_no,species_name,sex,visit_date,wing\n"
        "N,A1,Robin,F,14/05/2024,70\nS,a 1,robin,U,19/10/2024,71\n"
        "N,A2,Wren,F,14/05/2024,50\nS,A2,Wren,M,15/05/2024,50\nS,A2,Wren,M,16/05/2024,50\n"
    )
    account = bring(import_birds, text)
    assert (account.added, account.new_birds, account.unused_columns) == (2, ["A1", "A2"], {"wing"})
    assert [line.partition(", ")[2] for line in account.rows_left_out] == [
        "line 4: its sex is female, and line 5 has male"
    ]
    assert _names(study).particulars("A1") == ("A1", "female", "Robin", None, date(2024, 5, 14), None)
    assert bring(import_birds, text).change is None
    assert "A1's sex is female in the study" in bring(import_birds, "ring,sex\nA1,M\n").rows_left_out[0]
    bring(import_birds, "ring,sex\nA1,M\n", True)
    assert _names(study).particulars("A1").sex == "male"


def test_a_tag_passes_from_bird_to_bird(study, bring):
    text = (
        f"ring,tag,tag_from,tag_until,died,test\nB,{TAG},2024-04-02,2024-09-30,,\nB,{OTHER_TAG},2024-10-01,9999-12-31,,\n"
        f"A,{TAG},,,2023-11-20,no\nB,{TAG},,,,\n,0620000001,,,,yes\n"
    )
    account = bring(import_birds, text)
    assert (account.added, account.rows_left_out) == (2, [])
    names, days = _names(study), ["2023-11-20", "2023-11-21", "2024-04-02", "2024-09-30", "2024-10-01"]
    wearers = [names.identify(TAG, "tag", date.fromisoformat(day), "oak").bird for day in days]
    assert wearers == ["A", "unknown", "B", "B", "unknown"] and names.test_tags == {"0620000001"}
    again = bring(import_birds, text)
    assert (again.change, again.rows_left_out) == (None, [])
    undo(study, account.change)
    assert not any(rows(study, table) for table in (schema.tags, schema.birds, schema.aliases, schema.test_tags))


def test_two_ringed_birds_never_become_one(study, bring):
    bring(import_birds, "name,ring,tag\nZoé,A1,\n,A2,\nRed,A3,\n")
    text = f"name,ring,tag,tag_from\nZOE\u0301,A9,,\nRed,A2,,\n,A4,{TAG},2024-01-13\n,A5,{TAG},2024-06-13\nBo,A6,,\n"
    account = bring(import_birds, text)
    assert account.new_birds == ["Bo"] and len(account.rows_left_out) == 4
    assert [_names(study).with_ring(ring) for ring in ("A1", "A2", "A3", "A9")] == ["Zoé", "A2", "Red", None]
    bring(import_birds, "name,ring\nAda,A2\n")
    assert _names(study).with_ring("A2") == "Ada"


def test_a_station_that_moves_keeps_its_old_site(study, bring):
    header = "station,site,lat,lon,start,end\n"
    bring(import_places, f"{header}oak,wood,52.5,13.3,2024-03-01,2024-10-31\n")
    moved = bring(import_places, f"{header}Oak,orchard,52.6,13.4,2024-11-10,\n")
    corrected = bring(import_places, text := f"{header}oak,orchard,52.6,13.4,2024-11-13,\n")
    assert bring(import_places, text).change is None
    times = ["2024-02-29 23:59", "2024-10-31 23:59", "2024-11-12 12:00", "2024-11-13 00:00"]
    sites = [Sites(study).at("oak", _utc(study, time)) for time in times]
    assert [site and site.name for site in sites] == [None, "wood", None, "orchard"]
    undo(study, corrected.change)
    undo(study, moved.change)
    assert [site.name for site in Sites(study).of("oak")] == ["wood"]
    with pytest.raises(RinglessError, match="at a and at b at the same time"):
        bring(import_places, f"{header}elm,a,1,1,2024-01-01,2024-06-01\nelm,b,2,2,2024-03-01,\n")


def test_a_loggers_effort_is_imported_and_corrected(study, bring):
    def effort():
        return sorted((row.sensor, row.start, row.end) for row in rows(study, schema.effort))

    text = "station,sensor,start,end\noak,,2024-03-01,2024-03-31\noak,camera,2024-03-01 08:00,2024-03-02 17:30\n"
    text += "oak,,2024-05-01,\n"
    account = bring(import_effort, text)
    camera = ("camera", _utc(study, "2024-03-01 08:00"), _utc(study, "2024-03-02 17:30"))
    assert effort() == [camera, ("reader", _utc(study, "2024-03-01"), _utc(study, "2024-04-01"))]
    assert "line 4" in account.rows_left_out[0] and bring(import_effort, text).change is None
    bring(import_effort, "station,start,end\noak,2024-03-05,2024-03-31\n")
    bring(import_effort, "station,start,end\noak,2024-03-31,2024-04-30\n")
    assert [start for _, start, _ in effort()[1:]] == [_utc(study, "2024-03-05"), _utc(study, "2024-03-31")]
