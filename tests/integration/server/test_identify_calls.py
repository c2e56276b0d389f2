"""`find`, `identify` and `census` on sound. The birds are simulated."""

import base64
import re
import tracemalloc
from datetime import timedelta

import numpy as np
import pytest
import soundfile
from sklearn.metrics import adjusted_rand_score

from constructed.sounds import record, record_night
from ringless_models.sound.files import read_clip
from ringless_models.sound.listener import Listener
from ringless_models.sound.scanner import Scanner
from ringless_server.demo.listening import MIDNIGHT
from ringless_server.demo.night import name_of
from ringless_server.demo.singing import sex_of, wood
from ringless_server.registry.bundles import choose_bundle
from scaffold import table, write_noise


@pytest.fixture
def run(heard, ringless, tmp_path):
    def command(name, *arguments):
        said = ringless(name, *arguments, "--csv", tmp_path / f"{name}.csv", "--study", heard.folder)
        return said, table(tmp_path / f"{name}.csv")

    return command


def test_calls_are_found_to_the_second_in_any_recorders_files(run, tmp_path):
    night, sung = record_night(tmp_path / "in", 7, MIDNIGHT, [1, 2, 103, 104], 1)
    sound = read_clip(night).at(44_100)
    soundfile.write(tmp_path / "in" / "stereo.MP3", np.c_[sound, sound / 2], 44_100)
    soundfile.write(flat := tmp_path / "in" / "flat.wav", sound, 44_100)
    flat.write_bytes(flat.read_bytes()[: 2 * 44_100 * 24 + 1])
    (tmp_path / "in" / "empty.wav").touch()
    write_noise(tmp_path / "in" / "site.jpg", 0)
    said, found = run("find", tmp_path / "in")
    assert list(found[0])[:5] == ["file", "start", "end", "kind", "score"]
    assert "empty.wav is damaged" in said and "Skipped 1 of 4" in said
    for name, calls in ((night.name, sung), ("stereo.MP3", sung), ("flat.wav", sung[:2])):
        own = [row for row in found if row["file"].endswith(name)]
        assert [row["kind"] for row in own] == [sex_of(call.bird) for call in calls]
        bounds = [(float(row["start"]), float(row["end"])) for row in own]
        assert np.abs(np.subtract(bounds, [(call.start, call.end) for call in calls])).max() < 1
    assert found[0]["recorded_at"].startswith("2025-05-20T12:00:1")


def test_known_birds_are_named_and_strangers_and_duets_are_not(run, tmp_path):
    birds = [1, 2, 3, 4, 5, 6, 101, 102, 103]
    record(tmp_path / "night.flac", 7, 80, [*zip(birds, range(2, 70, 8), strict=True), (1, 74), (2, 74)])
    _, rows = run("identify", tmp_path / "night.flac")
    assert [row["nearest"] for row in rows[:6]] == [name_of(bird) for bird in birds[:6]]
    assert sum(row["individual"] == row["nearest"] for row in rows[:6]) >= 4
    assert [row["individual"] for row in rows[6:9]].count("unknown") >= 2
    assert all(row["nearest"].startswith(row["kind"]) for row in rows[:9]), "galleries are per sex"
    assert [row["individual"] for row in rows[9:] if row["kind"] == "duet"] == ["unknown"]
    assert {row["individual"] for row in rows[9:]} <= {"unknown", name_of(1), name_of(2)}


def test_a_cropped_file_is_one_call_even_if_it_is_tiny_or_silent(run, tmp_path):
    record(tmp_path / "in" / "a.flac", 7, 4, [(6, 0.3)])
    soundfile.write(tmp_path / "in" / "b.wav", np.zeros(8000), 8000)
    soundfile.write(tmp_path / "in" / "c.wav", np.full(3, 0.1), 48_000)
    _, rows = run("identify", tmp_path / "in", "--cropped")
    assert [row["individual"] for row in rows] == ["female-6", "unknown", "unknown"]


def test_how_the_sound_is_cut_up_changes_nothing(heard, tmp_path):
    detector = Listener(choose_bundle(heard, None)).detector
    sound, results = read_clip(record_night(tmp_path, 7, MIDNIGHT, [1, 2], 3)[0]).at(22_050), []
    for pieces in (1, 7, 500):
        scanner = Scanner(detector, 22_050)
        calls = [call for piece in np.array_split(sound, pieces) for call in scanner.hear(piece)] + scanner.end()
        results.append([(call.start, call.end, call.kind, round(call.snr, 1)) for call in calls])
    assert len(results[0]) == 6
    assert results[0] == results[1] == results[2]


def test_half_an_hour_takes_no_more_memory_than_a_minute(heard, tmp_path):
    listener, peaks = Listener(choose_bundle(heard, None)), []
    record(tmp_path / "minute.flac", 7, 60, [(1, 30)])
    for minutes in (1, 30):
        soundfile.write(tmp_path / "long.wav", np.tile(read_clip(tmp_path / "minute.flac").samples, minutes), 8000)
        tracemalloc.start()
        assert sum(1 for _ in listener.find(tmp_path / "long.wav")) >= minutes
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_a_census_counts_each_song_once_and_its_birds_can_be_enrolled(run, heard, ringless, tmp_path):
    # The briefly trained model needs voices that differ plainly. `make accuracy` has the hard ones.
    night, sung = record_night(tmp_path / "in", 7, MIDNIGHT, [101, 103, 107, 102, 104], 7)
    night = night.rename(night.with_name(night.name.replace("SITE7", "<b>")))
    clip = read_clip(night)
    further = clip.samples / 2 + wood(8, clip.seconds, np.random.default_rng(0)) / 200
    soundfile.write(tmp_path / "in" / f"FAR_{MIDNIGHT + timedelta(seconds=1):%Y%m%d_%H%M%S}.wav", further, 8000)
    said, rows = run("census", tmp_path / "in")
    assert re.search(r"female: 2 birds .* in 1[45] calls", said) and re.search(
        r"\nmale: 3 birds .* in 2[12] calls", said
    )
    own = [row for row in rows if row["file"] == str(night)]
    assert adjusted_rand_score([call.bird for call in sung], [row["cluster"] for row in own]) > 0.9
    assert sorted(map(str, run("census", *sorted((tmp_path / "in").iterdir(), reverse=True))[1])) == sorted(
        map(str, rows)
    )

    page = (tmp_path / "census.html").read_text()
    sounds = re.findall(r'src="data:audio/mpeg;base64,([^"]+)"', page)
    (tmp_path / "example.mp3").write_bytes(base64.b64decode(sounds[0]))
    assert len(sounds) == 15 and 2.5 < read_clip(tmp_path / "example.mp3").seconds < 5
    assert "<b>" not in page and "&lt;b&gt;" in page

    number = next(row["cluster"] for row, call in zip(own, sung, strict=True) if call.bird == 103)
    here = ["--study", heard.folder]
    assert "Labelled 7 calls" in ringless("name", number, "Tahi", "--census", tmp_path / "census.csv", *here)
    assert "Enrolled Tahi from 7 calls" in ringless("enrol", *here)
    record(tmp_path / "later.flac", 3, 30, [(103, 3), (103, 13), (1, 23)])
    assert [row["individual"] for row in run("identify", tmp_path / "later.flac")[1]][1:] == ["Tahi", "male-1"]


def test_a_retrain_with_nothing_new_trains_nothing_and_the_report_covers_sound(heard, ringless):
    assert "Nothing is new" in ringless("retrain", "--study", heard.folder)
    page = (choose_bundle(heard, None) / "report.html").read_text()
    assert all(part in page for part in ("Voice model: female, male", "<h2>Detector", "another site's background"))


def test_a_bundle_that_lacks_the_model_says_so(heard, ringless, tmp_path):
    picture = write_noise(tmp_path / "a.jpg", 0)
    assert "no finder" in ringless("find", picture, "--csv", tmp_path / "out.csv", "--study", heard.folder, fails=True)
