"""Brings an image into the form that the model was trained on."""

from collections.abc import Callable

import cv2
import numpy as np

from tilewatch.errors import TilewatchError
from tilewatch.records import Pixels
from tilewatch.vision.spec import Enhancement, Preprocessing

BLUR_KERNEL_PX = 5


class FrameMismatch(TilewatchError):
    """The image is not of the kind that the model was trained on."""


def without_false_colour(image: Pixels) -> Pixels:
    """Drop alpha, and reduce grey that was stored as RGB to one channel."""
    if image.ndim == 2:
        return image
    # A look at a few pixels settles nearly every colour image.
    for pixels in (image[::61, ::67], image):
        first, *others = cv2.split(pixels)[:3]
        if any(cv2.norm(first, other, cv2.NORM_INF) for other in others):
            return image[..., :3]
    return first


def conform(image: Pixels, spec: Preprocessing) -> Pixels:
    """Contiguous 8-bit pixels with the model's channels. Raises FrameMismatch."""
    if not isinstance(image, np.ndarray) or image.dtype.kind != "u" or image.itemsize > 2:
        found = getattr(image, "dtype", type(image).__name__)
        raise FrameMismatch(f"The image holds {found}. Pass a NumPy array of uint8 or uint16.")
    if image.ndim not in (2, 3) or (image.ndim == 3 and image.shape[2] not in (1, 3, 4)):
        raise FrameMismatch(f"The image has shape {image.shape}. Pass (height, width) or (height, width, 3).")
    _check_size(image, spec)
    image = image.astype(image.dtype.newbyteorder("="), copy=False)
    if spec.channels == 1:
        image = without_false_colour(image)
    if (image.ndim == 3 and image.shape[2] > 1) != (spec.channels == 3):
        found, taught = ("grey", "colour") if spec.channels == 3 else ("in colour", "grey")
        raise FrameMismatch(
            f"The frame is {found} and the model was trained on {taught} frames. "
            "Use the pixel format that it was trained with."
        )
    if spec.channels == 3:
        image = image[..., :3]
    if image.itemsize == 2:
        if spec.bit_depth < 16 and image.max() >> spec.bit_depth:
            raise FrameMismatch(
                f"The frame holds values over {spec.bit_depth} bits, the depth of the model's training "
                "frames. Save it as those were saved."
            )
        image = (image >> (spec.bit_depth - 8)).astype(np.uint8)
    return np.ascontiguousarray(image)


def _check_size(image: Pixels, spec: Preprocessing) -> None:
    height, width = image.shape[:2]
    ranges = spec.width_range, spec.height_range
    if not all(low <= side <= high for side, (low, high) in zip((width, height), ranges, strict=True)):
        taught = "×".join(str(low) if low == high else f"({low} to {high})" for low, high in ranges)
        raise FrameMismatch(
            f"The frame is {width}×{height} pixels and the model takes {taught}. "
            "Check the camera's region of interest and the choice of model."
        )


def _stretch(grey: Pixels) -> Pixels:
    low, high = np.percentile(grey[::4, ::4], [0.5, 99.5])
    table = np.interp(np.arange(256), [low, max(high, low + 1)], [0, 255])
    return cv2.LUT(grey, table.round().astype(np.uint8))


_TONE: dict[Enhancement, Callable[[Pixels], Pixels]] = {
    "clahe": lambda grey: cv2.createCLAHE(2.0, (8, 8)).apply(grey),
    "equalise": cv2.equalizeHist,
    "stretch": _stretch,
}


def enhance(image: Pixels, steps: tuple[Enhancement, ...]) -> Pixels:
    """Apply the steps in order. Colour images keep their hue: only the luma changes tone."""
    for step in steps:
        if step == "blur":
            image = cv2.GaussianBlur(image, (BLUR_KERNEL_PX, BLUR_KERNEL_PX), 0)
        elif image.ndim == 2:
            image = _TONE[step](image)
        else:
            luma, *chroma = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))
            image = cv2.cvtColor(cv2.merge([_TONE[step](luma), *chroma]), cv2.COLOR_YCrCb2RGB)
    return image
