"""Every format gives its pixels as they are stored."""

import struct
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from tilewatch.dataset.images import read_image
from tilewatch.dataset.tiff import keep_as_stored
from tilewatch.errors import ImageError

RGBA = np.random.default_rng(0).integers(256, size=(40, 56, 4), dtype=np.uint8)
DEEP = np.random.default_rng(1).integers(65536, size=(40, 56, 4), dtype=np.uint16)
FORMS = {
    "jpg": {},
    "png": {},
    "tif": {},
    "lzw.tif": {"compression": "tiff_lzw"},
    "big.tif": {"big_tiff": True},
}


def tagged(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("pixels", [RGBA[..., 0], RGBA[..., :3]], ids=["grey", "colour"])
def test_no_orientation_tag_is_applied(tmp_path, form, pixels):
    Image.fromarray(pixels).save(plain := tmp_path / f"plain.{form}", **FORMS[form])
    for orientation in range(1, 9):
        Image.fromarray(pixels).save(path := tmp_path / f"a.{form}", exif=tagged(orientation), **FORMS[form])
        assert Image.open(path).getexif()[ExifTags.Base.Orientation] == orientation
        assert np.array_equal(read_image(path), read_image(plain) if form == "jpg" else pixels)


def test_nor_is_it_in_a_big_endian_tiff(tmp_path):
    Image.frombytes("I;16B", (56, 40), DEEP[..., 0].astype(">u2").tobytes()).save(
        path := tmp_path / "a.tif", exif=tagged(6)
    )
    assert path.read_bytes().startswith(b"MM")
    assert np.array_equal(read_image(path), DEEP[..., 0])


@pytest.mark.parametrize("form", list(FORMS)[1:])
def test_alpha_is_dropped_and_grey_stays_grey(tmp_path, form):
    for stored, expected in ((RGBA, RGBA[..., :3]), (RGBA[..., 2:], RGBA[..., 2])):
        Image.fromarray(stored).save(path := tmp_path / f"a.{form}", **FORMS[form])
        assert np.array_equal(read_image(path), expected)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_16_bit_colour_with_alpha_keeps_its_depth(tmp_path, suffix):
    cv2.imwrite(path := tmp_path / f"a.{suffix}", DEEP[..., [2, 1, 0, 3]])
    assert np.array_equal(read_image(path), DEEP[..., :3])


def test_16_bit_grey_with_alpha_stays_grey(tmp_path):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in DEEP[..., :2])
    chunks = b"IHDR" + struct.pack(">IIBBBBB", 56, 40, 16, 4, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"
    (path := tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    assert np.array_equal(read_image(path), DEEP[..., 0])


def test_16_bit_planes_are_refused_and_not_scrambled(tmp_path):
    cv2.imwrite(path := tmp_path / "a.tif", DEEP[..., :3])
    interleaved, planar = (struct.pack("<HHIH", 284, 3, 1, layout) for layout in (1, 2))
    path.write_bytes(path.read_bytes().replace(interleaved, planar))
    with pytest.raises(ImageError, match="separate planes"):
        read_image(path)


def test_so_is_grey_with_alpha_in_tiles(tmp_path):
    Image.fromarray(RGBA[..., :2]).save(path := tmp_path / "a.tif")
    rows_per_strip, tile_width = (struct.pack("<HHI", tag, 4, 1) for tag in (278, 322))
    path.write_bytes(path.read_bytes().replace(rows_per_strip, tile_width))
    with pytest.raises(ImageError, match="in tiles"):
        read_image(path)


def test_a_damaged_tiff_directory_is_at_worst_a_value_error(tmp_path):
    Image.fromarray(RGBA).save(tmp_path / "a.tif", exif=tagged(6), big_tiff=True)
    sound = (tmp_path / "a.tif").read_bytes()

    @settings(derandomize=True, deadline=None)
    @given(st.dictionaries(st.integers(0, 300), st.integers(0, 255), max_size=8), st.integers(0, 400))
    def patch(changes, length):
        content = bytearray(changes.get(at, byte) for at, byte in enumerate(sound[:length]))
        with suppress(ValueError):
            keep_as_stored(memoryview(content))
        assert len(content) == length

    patch()
