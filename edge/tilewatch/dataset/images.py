"""Finding, reading and writing image files."""

import io
import os
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from tilewatch.dataset.tiff import check_layout, keep_as_stored
from tilewatch.errors import ImageError, OutOfMemory
from tilewatch.records import Pixels
from tilewatch.support.memory import is_out_of_memory

SUFFIXES = frozenset({".png", ".bmp", ".tif", ".tiff", ".jpg", ".jpeg", ".pgm", ".ppm"})
MAX_PIXELS = 160_000_000
MAX_FILE_BYTES = 8 * MAX_PIXELS + 2**20

_DECODER_BYTES_A_VALUE = 12
_FORMATS = ("PNG", "BMP", "TIFF", "JPEG", "PPM")
# Pillow calls such a file RGBA if it has 16 bits.
_PNG_COLOUR_TYPE_AT, _PNG_GREY_WITH_ALPHA = 25, 4

# We apply our own limit, with our own message, and report decoding failures ourselves.
Image.MAX_IMAGE_PIXELS = None
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")


def find_images(folder: Path) -> list[Path]:
    """Every image below a folder, sorted. Hidden files and folders, such as `._*`, are left out."""
    found: list[Path] = []
    seen: set[Path] = set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_unlistable):
        seen.add(Path(parent).resolve())
        folders[:] = [f for f in folders if f[0] != "." and Path(parent, f).resolve() not in seen]
        found += [Path(parent, n) for n in names if n[0] != "." and Path(n).suffix.lower() in SUFFIXES]
    return sorted(found)


def _unlistable(error: OSError) -> None:
    raise ImageError(f"Cannot list {error.filename}: {error.strerror}. Check the path and its permissions.")


def read_image(path: Path) -> Pixels:
    """Grey or RGB pixels, uint8 or uint16 as stored. Alpha and orientation are ignored; a palette is applied.

    Raises ImageError, or OutOfMemory if the file is not to blame.
    """
    try:
        with path.open("rb") as file:
            header = _checked_header(path, file)
            file.seek(0)
            pixels = _decode(np.fromfile(file, np.uint8), header)
        if pixels is None:
            # A decoder that runs out of memory gives what it gives for a damaged file.
            values = header.width * header.height * len(header.getbands())
            np.empty(values * _DECODER_BYTES_A_VALUE, np.uint8)
    except UnidentifiedImageError:
        raise ImageError(
            f"{path} is not a PNG, BMP, TIFF, JPEG or PGM image of a kind that can be read. "
            "Save it as one, in grey or RGB."
        ) from None
    except (OSError, ValueError, MemoryError, cv2.error) as error:
        if is_out_of_memory(error):
            raise OutOfMemory(f"read {path}") from None
        cause = getattr(error, "strerror", None) or error
        raise ImageError(f"Cannot read {path}: {cause}. Check the file, or copy it again.") from None
    if pixels is None:
        raise ImageError(f"{path} is truncated or damaged. Copy or capture it again.")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise ImageError(f"{path} holds {pixels.dtype} pixels. Save it with 8 or 16 bits, unsigned.")
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)


def _decode(content: Pixels, header: Image.Image) -> Pixels | None:
    """Pillow would reduce 16-bit colour to its high bytes, so OpenCV does the decoding."""
    if header.format == "TIFF":
        keep_as_stored(content.data)
    is_grey_with_alpha = header.format == "PNG" and content[_PNG_COLOUR_TYPE_AT] == _PNG_GREY_WITH_ALPHA
    colours = cv2.IMREAD_GRAYSCALE if is_grey_with_alpha else cv2.IMREAD_ANYCOLOR
    return cv2.imdecode(content, colours | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION)


def _checked_header(path: Path, file: io.BufferedReader) -> Image.Image:
    header = Image.open(file, formats=_FORMATS)
    if header.width * header.height > MAX_PIXELS or os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
        raise ImageError(
            f"{path} is {header.width}×{header.height} pixels, over the limit of {MAX_PIXELS // 10**6} "
            f"megapixels or {MAX_FILE_BYTES // 10**6} MB. Crop it."
        )
    if isinstance(header, TiffImageFile):
        check_layout(path, header)
    return header


def encode_image(pixels: Pixels, suffix: str) -> bytes:
    """Grey or RGB pixels as the contents of a file of the given type, such as ".png"."""
    stored = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(suffix, stored)[1].tobytes()


def write_image(path: Path, pixels: Pixels) -> None:
    """Write pixels in the format that the suffix names, making the folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(pixels, path.suffix))
