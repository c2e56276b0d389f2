from fractions import Fraction

import av
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from ringless_models.vision.pictures import open_picture, picture_size
from ringless_models.vision.videos import video_frames
from ringless_shared.errors import RinglessError

SHADES = np.stack(np.broadcast_arrays(np.arange(64) * 4, np.arange(48)[:, None] * 5, 90), 2).astype(np.uint8)


def test_a_phones_heic_is_read(tmp_path):
    pillow_heif.from_pillow(Image.fromarray(SHADES)).save(file := tmp_path / "a.heic", quality=95)
    assert picture_size(file) == (64, 48)
    assert np.abs(np.asarray(open_picture(file), int) - SHADES).mean() < 4


@pytest.mark.parametrize("white", [1, 255, 65_535])
@pytest.mark.parametrize("grey", [False, True])
def test_a_float_tiff_keeps_its_shades(white, grey, tmp_path):
    values = (SHADES[..., 0] if grey else SHADES) * np.float32(white / 255)
    tifffile.imwrite(file := tmp_path / "a.tif", values, photometric="minisblack" if grey else "rgb")
    assert np.array_equal(open_picture(file), SHADES[..., [0, 0, 0]] if grey else SHADES)


def _film(path, pixel_shape=1, **options):
    with av.open(path, "w", options=options) as file:
        stream = file.add_stream("libx264", 5, width=64, height=48, options={"preset": "ultrafast"})
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_shape)
        for seed in range(50):
            pixels = np.random.default_rng(seed).integers(256, size=(48, 64, 3), dtype=np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        file.mux(stream.encode())
    return path


def test_a_video_with_wide_pixels_is_shown_in_its_true_proportions(tmp_path, caplog):
    assert {frame.size for _, frame in video_frames(_film(tmp_path / "a.mp4", "3/2"))} == {(96, 48)}
    assert not caplog.text


def test_a_video_cut_short_gives_what_it_holds_or_says_why_not(tmp_path, caplog):
    indexed, plain = _film(tmp_path / "a.mp4", movflags="faststart"), _film(tmp_path / "b.mp4")
    for file in (indexed, plain):
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert 20 <= len(list(video_frames(indexed))) <= 26
    assert "a.mp4 was cut short" in caplog.text
    with pytest.raises(RinglessError, match="cut short before its index"):
        list(video_frames(plain))
