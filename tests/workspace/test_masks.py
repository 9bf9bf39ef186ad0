"""Masks as labelling and painting tools save them."""

import cv2
import numpy as np
import pytest
from PIL import Image

from tilewatch.errors import ImageError
from tilewatch_training.samples import Sample, truth_of

CLASSES = np.zeros((48, 64), np.uint8)
CLASSES[4:12, 5:20], CLASSES[20:30, 30:41], CLASSES[40, 2:60] = 1, 2, 3
COLOURS = np.array([[0, 0, 0], [128, 0, 0], [0, 64, 0], [0, 0, 255]], np.uint8)


def with_palette(colours):
    image = Image.fromarray(CLASSES)
    image.putpalette(colours.tobytes())
    return image


def truth(tmp_path, image, name="mask.png", shape=CLASSES.shape):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(tmp_path / name)
    return truth_of(Sample(tmp_path / "frame.png", "part", True, mask=tmp_path / name), shape)


MASKS = {
    "white.png": np.uint8(255) * (CLASSES > 0),
    "one bit.png": CLASSES > 0,
    "ones.png": np.minimum(CLASSES, 1),
    "classes.png": CLASSES,
    "classes.bmp": CLASSES,
    "classes in 16 bits.tif": CLASSES.astype(np.uint16),
    "classes in RGB.png": np.dstack([CLASSES] * 3),
    "classes from 1.png": CLASSES + 1,
    "classes and 255.png": np.array([0, 1, 2, 255], np.uint8)[CLASSES],
    "many instances.png": np.uint8(np.arange(1, 65)) * (CLASSES > 0),
    "colours.png": COLOURS[CLASSES],
    "palette.png": with_palette(COLOURS),
    "noisy.jpg": np.uint8(255) * (CLASSES > 0),
}


@pytest.mark.parametrize("name", MASKS)
def test_every_form_marks_the_same_pixels(tmp_path, name):
    assert np.array_equal(truth(tmp_path, MASKS[name], name), CLASSES > 0)


def test_a_soft_edge_is_cut_at_half_brightness(tmp_path):
    soft = cv2.GaussianBlur(MASKS["white.png"], (0, 0), 2)
    assert np.array_equal(truth(tmp_path, soft), soft > 127)


def test_class_numbers_are_scaled_to_the_frame_and_may_fill_it(tmp_path):
    assert np.array_equal(truth(tmp_path, CLASSES, shape=(96, 128))[::2, ::2], CLASSES > 0)
    assert truth(tmp_path, np.ones_like(CLASSES)).all()


@pytest.mark.parametrize(
    ("mask", "cause"), [(0 * CLASSES, "marks nothing"), (with_palette(255 - COLOURS), "no dark background")]
)
def test_a_mask_that_cannot_be_meant_is_refused(tmp_path, mask, cause):
    with pytest.raises(ImageError, match=cause):
        truth(tmp_path, mask)
