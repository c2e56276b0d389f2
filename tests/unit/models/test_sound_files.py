import struct
from datetime import UTC, datetime, timedelta, timezone

import av
import guano
import numpy as np
import pytest
import soundfile
from hypothesis import given, strategies

from ringless_models.sound.files import excerpts, read_clip, stretches
from ringless_models.sound.origin import origin_of
from ringless_shared.errors import RinglessError


def _sweep(rate, seconds=6):
    times = np.arange(seconds * rate) / rate
    return (0.4 * np.sin(2 * np.pi * (300 * times + 50 * times**2))).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [
        ("a.wav", 8000, 1, None),
        ("a.WAV", 96_000, 2, "PCM_24"),
        ("a:1.flac", 22_050, 2, None),
        ("a.mp3", 44_100, 2, None),
        ("a.wav", 16_000, 4, "FLOAT"),
    ],
)
def test_every_format_gives_the_same_sound(name, rate, channels, subtype, tmp_path):
    soundfile.write(tmp_path / name, np.repeat(_sweep(rate)[:, None], channels, 1), rate, subtype)
    sound = read_clip(tmp_path / name).at(8000)
    assert len(sound) == 48_000
    assert np.abs(sound - _sweep(8000))[400:-400].max() < 0.03


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3"])
def test_a_file_cut_short_gives_what_it_holds(name, tmp_path):
    soundfile.write(file := tmp_path / name, np.random.default_rng(0).normal(0, 0.1, 20 * 16_000), 16_000)
    whole = read_clip(file).samples
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2 + 1])
    cut = read_clip(file)
    assert 9.5 < cut.seconds < 10.2
    assert np.allclose(cut.samples[:150_000], whole[:150_000], atol=1e-4)


def test_a_wav_whose_header_was_never_finished_is_read_whole(tmp_path):
    soundfile.write(file := tmp_path / "a.wav", _sweep(8000), 8000)
    content = bytearray(file.read_bytes())
    content[4:8] = content[40:44] = bytes(4)
    file.write_bytes(content)
    assert read_clip(file).seconds == 6


def test_damage_in_the_middle_does_not_shift_later_times(tmp_path):
    sound = np.random.default_rng(0).normal(0, 0.1, 30 * 8000)
    soundfile.write(file := tmp_path / "a.flac", sound, 8000)
    content = bytearray(file.read_bytes())
    content[100_000:120_000] = bytes(20_000)
    file.write_bytes(content)
    assert np.allclose(read_clip(file).samples[160_000:], sound[160_000:], atol=1e-4)


@pytest.mark.parametrize("content", [b"", b"RIFF", b"ffconcat version 1.0\nfile other.wav\n"])
def test_what_is_not_sound_is_named(content, tmp_path):
    soundfile.write(tmp_path / "other.wav", _sweep(8000), 8000)
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(RinglessError, match=r"a\.wav is damaged or not sound"):
        read_clip(tmp_path / "a.wav")


def test_parts_of_a_long_file_are_cut_exactly(tmp_path):
    soundfile.write(file := tmp_path / "a.wav", sound := _sweep(16_000, 23), 16_000, "FLOAT")
    parts = list(stretches(file, 5))
    assert [start for start, _ in parts] == [0, 5, 10, 15, 20]
    assert np.array_equal(np.concatenate([clip.samples for _, clip in parts]), sound)
    late, early = excerpts(file, [(7, 13), (0.5, 2)], margin=1)
    assert np.array_equal(late.samples, sound[6 * 16_000 : 14 * 16_000])
    assert (late.start, late.end, early.start, early.end, early.seconds) == (1, 7, 0.5, 2, 3)


@pytest.mark.parametrize(
    ("name", "moment", "recorder"),
    [
        ("S4A01234_20250520_231500.wav", datetime(2025, 5, 20, 23, 15), "S4A01234"),
        ("GULLY_0+1_20250520$231500.wav", datetime(2025, 5, 20, 23, 15), "GULLY"),
        ("NEST_1_20250520_231500.flac", datetime(2025, 5, 20, 23, 15), "NEST_1"),
        ("20250520_231500.WAV", datetime(2025, 5, 20, 23, 15), "card"),
        ("5EC5A158.WAV", datetime(2020, 5, 20, 21, 30, tzinfo=UTC), "card"),
        ("60000001.wav", None, "card"),
        ("T9__1__20250520_231500.wav", datetime(2025, 5, 20, 23, 15), "T9"),
        ("T9_-0-_20250520_231500.wav", datetime(2025, 5, 20, 23, 15), "T9"),
        ("Fen_2025-05-20_23.15.00_Z.wav", datetime(2025, 5, 20, 23, 15, tzinfo=UTC), "Fen"),
        ("Fen_20250520T231500+0530.wav", datetime(2025, 5, 20, 17, 45, tzinfo=UTC), "Fen"),
        ("Fen_20250520_231500_UTC-4.wav", datetime(2025, 5, 21, 3, 15, tzinfo=UTC), "Fen"),
        ("Fen_20250520_231500 NZST.wav", datetime(2025, 5, 20, 11, 15, tzinfo=UTC), "Fen"),
        ("Fen_20250520_231500-0007.wav", datetime(2025, 5, 20, 23, 15), "Fen"),
        ("Fen_20250520_231500_Zebra.wav", datetime(2025, 5, 20, 23, 15), "Fen"),
        ("Tawny_Owl-87-2025-05-20-birdnet-23:15:00.wav", datetime(2025, 5, 20, 23, 15), "card"),
        ("2025-05-20-birdnet-RTSP_2-23_15_00.wav", datetime(2025, 5, 20, 23, 15), "RTSP_2"),
        ("strix_aluco_87p_20250520T231500Z.wav", datetime(2025, 5, 20, 23, 15, tzinfo=UTC), "card"),
        ("K7_310522_231500.wav", datetime(2022, 5, 31, 23, 15), "K7"),
    ],
)
def test_a_name_tells_time_and_recorder(name, moment, recorder, tmp_path):
    (tmp_path / "card").mkdir()
    soundfile.write(file := tmp_path / "card" / name, _sweep(8000, 1), 8000)
    assert (origin_of(file).moment, origin_of(file).recorder) == (moment, recorder)


def test_what_a_recorder_wrote_inside_counts_before_the_name(tmp_path):
    with soundfile.SoundFile(moth := tmp_path / "20200101_000000.WAV", "w", 8000, 1) as file:
        file.comment = "Recorded at 23:15:00 02/05/2025 (UTC-3:30) by AudioMoth 24F3190361DA539A at medium gain."
        file.write(_sweep(8000, 1))
    assert origin_of(moth).moment == datetime(2025, 5, 3, 2, 45, tzinfo=UTC)
    assert origin_of(moth).recorder == "24F3190361DA539A"
    soundfile.write(meter := tmp_path / "renamed.wav", _sweep(8000, 1), 8000)
    tagged = guano.GuanoFile(str(meter))
    tagged["GUANO|Version"], tagged["Serial"] = "1.0", "SMM007"
    tagged["Timestamp"] = datetime(2025, 5, 20, 23, 15, tzinfo=timezone(timedelta(hours=12)))
    tagged.write(make_backup=False)
    assert (origin_of(meter).moment, origin_of(meter).recorder) == (datetime(2025, 5, 20, 11, 15, tzinfo=UTC), "SMM007")


def _with_chunk(file, name, content):
    soundfile.write(file, _sweep(8000, 1), 8000)
    file.write_bytes(file.read_bytes() + name + struct.pack("<I", len(content)) + content)
    return file


def test_a_song_meters_chunk_and_guano_with_seven_decimals_give_the_zone(tmp_path):
    fields = {2: b"S4A09", 5: b"2025-05-20 23:15:00-05:00"}
    wamd = b"".join(struct.pack("<HI", number, len(text)) + text for number, text in fields.items())
    text = b"GUANO|Version: 1.0\nSerial: S4A09\nNote: caf\xe9\nTimestamp: 2025-05-21T06:15:00.0000000+02:00\n"
    for name, content in ((b"wamd", wamd), (b"guan", text + b" " * 2001)):
        origin = origin_of(file := _with_chunk(tmp_path / "20250520_231500.wav", name, content))
        assert (origin.moment, origin.recorder) == (datetime(2025, 5, 21, 4, 15, tzinfo=UTC), "S4A09")
        assert read_clip(file).seconds == 1


def test_a_short_date_is_never_guessed(tmp_path):
    soundfile.write(file := tmp_path / "210522_231500.wav", _sweep(8000, 1), 8000)
    assert origin_of(file).moment is None and "2021-05-22 or 2022-05-21" in origin_of(file).ambiguity
    assert origin_of(file, "dmy").moment == datetime(2022, 5, 21, 23, 15)


@given(strategies.sampled_from([b"wamd", b"guan", b"LIST", b"data"]), strategies.binary(max_size=60))
def test_any_chunk_leaves_the_name_to_say_when(tmp_path_factory, name, content):
    file = _with_chunk(tmp_path_factory.getbasetemp() / "A_20250520_231500.wav", name, content)
    assert origin_of(file).moment == datetime(2025, 5, 20, 23, 15)


def test_a_wav_that_goes_on_past_its_header_is_read_whole(tmp_path):
    soundfile.write(file := tmp_path / "a.wav", _sweep(8000), 8000)
    content = bytearray(file.read_bytes())
    content[4:8], content[40:44] = struct.pack("<I", 16_036), struct.pack("<I", 16_000)
    file.write_bytes(content)
    assert np.allclose(read_clip(file).samples, _sweep(8000), atol=1e-4)


def test_a_phones_m4a_is_read(tmp_path):
    with av.open(tmp_path / "a.m4a", "w") as file:
        stream = file.add_stream("aac", 16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(_sweep(16_000)[None], "fltp", "mono")
        frame.rate, frame.pts = 16_000, 0
        file.mux([*stream.encode(frame), *stream.encode()])
    assert np.corrcoef(read_clip(tmp_path / "a.m4a").samples[:90_000], _sweep(16_000)[:90_000])[0, 1] > 0.95


@pytest.mark.parametrize("fault", ["none", "hissing", "inverted", "dead", "nearly dead"])
@pytest.mark.parametrize("side", [0, 1])
def test_one_bad_channel_does_not_spoil_the_sound(fault, side, tmp_path):
    random = np.random.default_rng(0)
    good, hiss = random.normal(0, 0.001, 6 * 8000), random.normal(0, 0.2, 6 * 8000)
    good[16_000:24_000] += _sweep(8000, 1) / 10
    other = {"none": good, "hissing": hiss, "inverted": -good, "dead": 0 * hiss, "nearly dead": hiss / 5000}[fault]
    soundfile.write(file := tmp_path / "a.wav", np.stack([good, other][:: -1 if side else 1], 1), 8000)
    mixed = read_clip(file).samples
    assert abs(np.corrcoef(mixed, good)[0, 1]) > 0.99 and mixed.std() > 0.45 * good.std()
