"""What an array holds. The types say no more than the names, since OpenCV's own do not keep the dtype."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[Any]
"""An image: (height, width) grey or (height, width, 3) RGB."""

Mask: TypeAlias = NDArray[Any]
"""Yes or no for each pixel or cell: booleans, or uint8 where any value but 0 is yes."""

Indices: TypeAlias = NDArray[Any]
"""Whole numbers that name rows, or places in an image."""

Floats: TypeAlias = NDArray[Any]

Array: TypeAlias = NDArray[Any]
"""Anything else, such as a graph's int8 steps or a member of a model file."""

CELL_PX = 8
"""Side of the square of frame pixels that one heatmap cell covers."""

SATURATED_DN = 250
"""From this grey level up, a pixel is taken to be clipped."""
