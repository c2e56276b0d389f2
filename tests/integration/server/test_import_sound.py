from datetime import date

import numpy as np
import pytest

from ringless_models.training.detector.examples import NOISE, Example, blocks_of
from ringless_models.training.voice.sound_shape import detector_input
from ringless_models.training_settings import SoundSettings
from ringless_server.datasets.voice import candidates, choose
from ringless_server.db import schema
from ringless_server.demo.night import record
from ringless_shared.records import Heard, Sound
from scaffold import BOOT, rows, send, stamp

SPEC = detector_input(SoundSettings(rate=8000, band=(300, 3800), call_seconds=3))
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tAnnotation\n"


@pytest.fixture
def study(any_study):
    return any_study


@pytest.fixture
def bring(study, ringless):
    return lambda *arguments, **options: ringless("import", *arguments, "--study", study.folder, **options)


def test_a_list_of_calls_is_imported_once_however_it_is_spelt(study, bring, tmp_path):
    for name in "abc":
        record(tmp_path / f"{name}.flac", 0, 4, [(1, 0.5)])
    (tmp_path / "list.csv").write_text(
        "Calls 2025;;\nFile;Individual;Kind;Site;Recorder;Recorded at\n"
        "a.flac;Tahi;M;Gully;r1;20.05.2025 23:15\n;;\n"
        "b.flac;tahi;Male;gully;r2;2025-05-21T01:00:00Z\nc.flac;NA;;;;\ngone.flac;Rua;F;;;"
    )
    said = bring("calls", tmp_path / "list.csv")
    assert "Imported 3 calls" in said and "1 named individuals" in said and "gone.flac does not exist" in said
    assert "Imported 0 calls; 3 were there" in bring("calls", tmp_path / "list.csv")
    first, second, _ = rows(study, schema.sounds)
    assert (first.kind, first.site, first.station, study.local(first.utc).hour) == ("male", "gully", "r1", 23)
    assert (second.kind, second.site, second.day) == ("male", "gully", date(2025, 5, 21))
    assert "already labelled Tahi" in bring("calls", tmp_path / "a.flac", "--individual", "Rua", fails=True)
    bring("calls", tmp_path / "a.flac", "--individual", "Rua", "--relabel")
    assert sorted(row.individual for row in rows(study, schema.call_labels)) == ["Rua", "Tahi"]
    assert rows(study, schema.sounds)[0] == first


def test_examples_come_from_folders_and_tables(study, bring, tmp_path):
    for name in ("Males/a", "Noise/b", "raven", "audacity", "empty", "loose"):
        record(tmp_path / "in" / f"{name}.flac", 0, 20, [])
    views = "".join(f"1\t{view} 1\t1\t2.5\t5.5\t800\tFemale\n" for view in ("Waveform", "Spectrogram"))
    (tmp_path / "in" / "raven.Table.1.selections.txt").write_text(
        RAVEN + views + "2\tSpectrogram 1\t1\t9\t10\t0\tnoise\n"
    )
    (tmp_path / "in" / "audacity.txt").write_text("1,500000\t4,000000\tmale\n\\\t800\t3000\n12\t15\t\n")
    (tmp_path / "in" / "empty.Table.1.selections.txt").write_text(RAVEN)
    said = bring("sounds", tmp_path / "in")
    assert "1 call, 1 female, 2 male, 2 noise" in said and "loose.flac has no table" in said
    found = {row.path.split("/")[-1].split("_")[0]: row.selections or row.kind for row in rows(study, schema.sounds)}
    assert found == {
        "a": "male",
        "b": "noise",
        "empty": "noise",
        "raven": [[2.5, 5.5, "female"]],
        "audacity": [[1.5, 4, "male"], [12, 15, "call"]],
    }
    assert "already male" in bring("sounds", tmp_path / "in" / "Males", "--kind", "female", fails=True)
    (tmp_path / "in" / "audacity.txt").write_text('"1","2","male"\n')
    bring("sounds", tmp_path / "in" / "audacity.txt")
    assert [[1, 2, "male"]] in [row.selections for row in rows(study, schema.sounds)]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("3\t3\tmale", "line 1: a call must end"),
        ("1\t2\tm\noops", "line 2"),
        ("50\t53\tmale", "ends before"),
        ("", "is empty"),
    ],
)
def test_a_table_that_does_not_fit_says_why(labels, cause, study, bring, tmp_path):
    record(tmp_path / "in" / "a.flac", 0, 5, [])
    (tmp_path / "in" / "a.txt").write_text(labels)
    assert cause in bring("sounds", tmp_path / "in", fails=True)
    assert rows(study, schema.sounds) == []


def test_a_tables_calls_label_their_own_steps(tmp_path):
    record(tmp_path / "a.flac", 0, 100, [])
    blocks = blocks_of(
        Example(tmp_path / "a.flac", None, ((30, 33, "male"), (70, 72, "female"))), SPEC, ["female", "male"], 2
    )
    labels, step = np.concatenate([block.labels for block in blocks]), 8 * SPEC.frame_seconds
    assert [(labels == kind).sum() * step for kind in (1, 2)] == pytest.approx([2, 3], abs=0.2)
    assert sum((block.labels == NOISE).all() for block in blocks) == 2


def _call(study, station, seconds, kind, snr, synchronised=True):
    heard = Heard(kind=kind, start=1, end=21, score=1, snr=snr, bundle="b", verdict=None)
    when = stamp(seconds).model_copy(update={"synchronised": synchronised})
    facts = {"purpose": "call", "take": BOOT, "offset": 0, "seconds": 22, "size": 1}
    sha256 = "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"
    call = Sound(id=f"{len(rows(study, schema.sounds)):012x}{'0' * 20}", stamp=when, call=heard, sha256=sha256, **facts)
    send(study, station, [call], [(call, b"x")])
    return call.id


def test_nests_label_only_clear_lone_calls_at_their_loudest_recorder(study, bring, tmp_path):
    (tmp_path / "nests.csv").write_text(
        "Station,Sex,From,To,Individual\nOak,M,2025-04-01,2025-05-01,Tahi\noak,♀,2025-04-01,,Hine\nelm,male,2025-04-01,,Rua\noak,male,2025-05-03,,Toru"
    )
    bring("nests", tmp_path / "nests.csv")
    day = 86_400
    expected = {
        _call(study, "oak", 0, "male", 12): "Tahi",
        _call(study, "oak", 1, "female", 12): "Hine",
        _call(study, "elm", 1000.5, "male", 20): "Rua",
        _call(study, "oak", 2 * day, "male", 12): "Toru",
    }
    for call in [
        ("oak", 1000, "male", 9),
        ("oak", 2000, "male", 5),
        ("oak", 3000, "duet", 30),
        ("oak", day, "male", 30),
        ("oak", 4000, "male", 9),
        ("ridge", 4001, "male", 15),
        ("oak", 5000, "male", 30, False),
    ]:
        _call(study, *call)
    chosen, notes = choose(study, candidates(study, np.inf), SPEC, 6)
    assert {call.row.id: call.individual for call in chosen} == expected
    assert "2 labelled calls that were clearer on another recorder" in notes[0] and "under 6 dB" in notes[1]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("oak,m,2025-04-01,2025-06-01,A\noak,m,2025-06-01,,B", "A and B are both the male"),
        ("oak,m,01/04/2025,,A", "--date-order"),
        ("oak,,2025-04-01,,A", "line 2"),
    ],
)
def test_nests_that_leave_doubt_are_refused(lines, cause, study, bring, tmp_path):
    (tmp_path / "nests.csv").write_text(f"station,sex,start,end,individual\n{lines}")
    assert cause in bring("nests", tmp_path / "nests.csv", fails=True)
    assert rows(study, schema.nests) == []


def test_a_retrain_names_what_is_missing(study, bring, ringless, tmp_path):
    record(tmp_path / "in" / "Tahi" / "a.flac", 0, 4, [(1, 0.5)])
    bring("calls", tmp_path / "in")
    said = ringless("retrain", "--study", study.folder, fails=True)
    assert "examples of calls and of noise" in said and "needs 2 birds" in said and "pictures" not in said
