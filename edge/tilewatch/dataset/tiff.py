"""Where OpenCV would not give a TIFF's pixels as they are stored."""

import struct
from pathlib import Path

from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION, SAMPLESPERPIXEL, TILEWIDTH, TiffImageFile

from tilewatch.errors import ImageError

_ORIENTATION, _UPRIGHT = 274, 1
# Colours that count as already multiplied are left alone.
_EXTRA_SAMPLES, _MULTIPLIED_ALPHA = 338, 1
_BIG_TIFF = 43
_SEPARATE_PLANES = 2
_INTEGER_TYPES = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i", 16: "Q"}


def check_layout(path: Path, header: TiffImageFile) -> None:
    if header.is_animated:
        raise ImageError(f"{path} holds several pages. Save each frame as a file of its own.")
    # OpenCV scrambles these two, with no error.
    tags, channels = header.tag_v2, header.tag_v2.get(SAMPLESPERPIXEL, 1)
    if channels > 1 and tags.get(PLANAR_CONFIGURATION) == _SEPARATE_PLANES and max(tags[BITSPERSAMPLE]) > 8:
        raise ImageError(f"{path} has 16-bit colours in separate planes. Save it interleaved, or as PNG.")
    if channels == 2 and TILEWIDTH in tags:
        raise ImageError(f"{path} has one channel and alpha in tiles. Save it without alpha, or as PNG.")


def keep_as_stored(content: memoryview) -> None:
    """Change the tags by which OpenCV, whatever its options, turns a picture and multiplies it by its alpha.

    Raises ValueError if the file's first directory is damaged.
    """
    order = "<" if bytes(content[:2]) == b"II" else ">"

    def number(kind: str, at: int) -> int:
        value: int = struct.unpack_from(order + kind, content, at)[0]
        return value

    try:
        count_kind, word_kind = ("Q", "Q") if number("H", 2) == _BIG_TIFF else ("H", "I")
        word = struct.calcsize(order + word_kind)
        directory, entry_bytes = number(word_kind, word), 4 + 2 * word
        first = directory + struct.calcsize(order + count_kind)
        for entry in range(first, first + number(count_kind, directory) * entry_bytes, entry_bytes):
            value = {_ORIENTATION: _UPRIGHT, _EXTRA_SAMPLES: _MULTIPLIED_ALPHA}.get(number("H", entry))
            if value and (kind := _INTEGER_TYPES.get(number("H", entry + 2))):
                at = entry + 4 + word
                if number(word_kind, entry + 4) * struct.calcsize(order + kind) > word:
                    at = number(word_kind, at)
                struct.pack_into(order + kind, content, at, value)
    except (struct.error, OverflowError):
        raise ValueError("its list of tags is cut off") from None
