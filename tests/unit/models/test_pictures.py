import struct
import zlib

import pytest
from PIL import Image

from ringless_models.vision.pictures import open_picture, picture_size
from ringless_shared.errors import RinglessError


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [9_000, 10_000, 60_000])
@pytest.mark.parametrize("read", [open_picture, picture_size])
def test_a_huge_picture_is_refused_from_its_header(side, read, tmp_path):
    Image.new("L", (1, 1)).save(path := tmp_path / "huge.png")
    png = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    path.write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(RinglessError, match="more than 80,000,000 pixels"):
        read(path)


@pytest.mark.filterwarnings("error")
def test_a_palette_with_transparency_opens_without_a_warning(tmp_path):
    picture = Image.new("P", (2, 2), 1)
    picture.putpalette([0, 0, 0, 200, 100, 50])
    picture.save(tmp_path / "bird.png", transparency=b"\x00\x80")
    assert open_picture(tmp_path / "bird.png").getpixel((0, 0)) == (200, 100, 50)
