"""Pixels as a camera would put them on the wire, written from the GenICam naming convention."""

import re

import numpy as np


def to_wire(pixels, pixel_format):
    """Rows of bytes whose top eight bits are `pixels`. The bits below are noise, which must not matter."""
    if pixel_format in ("RGB8", "BGR8"):
        return (pixels if pixel_format == "RGB8" else pixels[..., ::-1]).reshape(len(pixels), -1)
    order, bits, packing = re.fullmatch(r"(?:Mono|Bayer(..))(\d+)(p|Packed)?", pixel_format).groups()
    plane = mosaic(pixels, order) if order else pixels
    extra = int(bits) - 8
    if not extra:
        return plane
    low = np.random.default_rng(0).integers(0, 1 << extra, plane.shape, np.uint16)
    deep = plane.astype("<u2") << extra | low
    if not packing:
        return deep.view(np.uint8)
    if packing == "p":
        bit_planes = (deep[..., None] >> np.arange(int(bits)) & 1).astype(np.uint8)
        return np.packbits(bit_planes.reshape(len(plane), -1), axis=1, bitorder="little")
    triples = [plane[:, 0::2], low[:, 0::2] | low[:, 1::2] << 4, plane[:, 1::2]]
    return np.stack(triples, axis=-1).astype(np.uint8).reshape(len(plane), -1)


def mosaic(rgb, order):
    """What a sensor sees through a Bayer filter whose first row starts with the two letters of `order`."""
    plane = np.empty(rgb.shape[:2], np.uint8)
    for place, colour in enumerate({"RG": "RGGB", "GR": "GRBG", "GB": "GBRG", "BG": "BGGR"}[order]):
        row, column = divmod(place, 2)
        plane[row::2, column::2] = rgb[row::2, column::2, "RGB".index(colour)]
    return plane
