"""Turns a camera's bytes into 8-bit grey or RGB. Deeper pixels keep their top eight bits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from tilewatch.records import Pixels

# Rows are unpacked in bands whose intermediate arrays stay in the processor's cache.
_BAND_ROWS = 48

# OpenCV's two-letter Bayer names start from the second row, which swaps red and blue. These do not.
_DEMOSAIC = {
    "RG": cv2.COLOR_BayerRGGB2RGB,
    "GR": cv2.COLOR_BayerGRBG2RGB,
    "GB": cv2.COLOR_BayerGBRG2RGB,
    "BG": cv2.COLOR_BayerBGGR2RGB,
}


def _shift(rows: Pixels, out: Pixels, bits: int) -> None:
    np.right_shift(rows.view("<u2"), bits - 8, out=out, casting="unsafe")


def _unpack_gige(rows: Pixels, out: Pixels) -> None:
    """GigE Vision packing: two pixels' high bytes stand either side of their shared low bits."""
    first, _, second = cv2.split(rows.reshape(len(rows), -1, 3))
    cv2.merge([first, second], out.reshape(len(rows), -1, 2))


def _unpack_12p(rows: Pixels, out: Pixels) -> None:
    """PFNC packing: two pixels in three bytes, least significant bit first."""
    low, middle, high = cv2.split(rows.reshape(len(rows), -1, 3))
    first = low // np.uint8(16) + middle * np.uint8(16)
    cv2.merge([first, high], out.reshape(len(rows), -1, 2))


def _unpack_10p(rows: Pixels, out: Pixels) -> None:
    """PFNC packing: four pixels in five bytes, least significant bit first."""
    a, b, c, d, e = cv2.split(rows.reshape(len(rows), -1, 5))
    first, second = a // np.uint8(4) + b * np.uint8(64), b // np.uint8(16) + c * np.uint8(16)
    third = c // np.uint8(64) + d * np.uint8(4)
    cv2.merge([first, second, third, e], out.reshape(len(rows), -1, 4))


@dataclass(frozen=True)
class PixelFormat:
    wire_bits: int
    """Bits that one pixel takes in the camera's buffer."""
    unpack: Callable[[Pixels, Pixels], None] | None = None
    channels: int = 1
    colour_code: int | None = None

    def shape(self, height: int, width: int) -> tuple[int, ...]:
        """The shape of the converted frame."""
        return (height, width) if self.channels == 1 and self.colour_code is None else (height, width, 3)

    def convert(self, rows: Pixels, out: Pixels) -> None:
        """Fill `out` from the buffer's bytes, given as one row a line with the padding cut off."""
        if self.unpack:
            plane = out if self.colour_code is None else np.empty(out.shape[:2], np.uint8)
            for top in range(0, len(rows), _BAND_ROWS):
                self.unpack(rows[top : top + _BAND_ROWS], plane[top : top + _BAND_ROWS])
        else:
            plane = rows.reshape(len(rows), -1, self.channels) if self.channels > 1 else rows
        if self.colour_code is not None:
            cv2.cvtColor(plane, self.colour_code, dst=out)
        elif plane is not out:
            np.copyto(out, plane)


_DEPTHS: dict[str, tuple[int, Callable[[Pixels, Pixels], None] | None]] = {
    "8": (8, None),
    **{str(bits): (16, partial(_shift, bits=bits)) for bits in (10, 12, 14, 16)},
    "10Packed": (12, _unpack_gige),
    "12Packed": (12, _unpack_gige),
    "10p": (10, _unpack_10p),
    "12p": (12, _unpack_12p),
}

FORMATS = {
    **{f"Mono{depth}": PixelFormat(*layout) for depth, layout in _DEPTHS.items()},
    **{
        f"Bayer{order}{depth}": PixelFormat(*layout, colour_code=code)
        for order, code in _DEMOSAIC.items()
        for depth, layout in _DEPTHS.items()
    },
    "RGB8": PixelFormat(24, channels=3),
    "BGR8": PixelFormat(24, channels=3, colour_code=cv2.COLOR_BGR2RGB),
    "RGBa8": PixelFormat(32, channels=4, colour_code=cv2.COLOR_RGBA2RGB),
    "BGRa8": PixelFormat(32, channels=4, colour_code=cv2.COLOR_BGRA2RGB),
}
"""By the names of the GenICam pixel format naming convention."""

_GIGE_1_NAMES = {"RGB8Packed": "RGB8", "BGR8Packed": "BGR8", "RGBA8Packed": "RGBa8", "BGRA8Packed": "BGRa8"}
_STANDARD_NAMES = {name.lower(): _GIGE_1_NAMES.get(name, name) for name in (*FORMATS, *_GIGE_1_NAMES)}


def standard_name(name: str) -> str:
    """A format's key in FORMATS, if it has one. Most cameras still use the names of GigE Vision 1."""
    return _STANDARD_NAMES.get(name.lower(), name)
