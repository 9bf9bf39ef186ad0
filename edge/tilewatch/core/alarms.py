"""Notices what no single verdict shows: a run of rejects, and one part left in view under many ids."""

import numpy as np

from tilewatch.core.settings import AlarmSettings
from tilewatch.records import Floats, Pixels, Verdict
from tilewatch.records.parts import FinishedPart
from tilewatch.records.status import Notice, Severity

_BLOCK_PX = 8
_BLOCKS_A_SIDE = 32
# Noise moves a block's mean by an eighth of the pixels' spread, or twice that after demosaicing.
_MOVED_SPREADS = 0.75
_MOVED_DN = 0.5
# A block that varies by more than this holds texture, and not noise alone.
_TEXTURE_DN = 8
_MOVED_SHARE = 0.005


def sample_blocks(pixels: Pixels) -> Floats:
    """Small squares from all over a frame, one a row."""
    plane = pixels if pixels.ndim == 2 else pixels[..., pixels.shape[2] // 2]
    counts = [min(_BLOCKS_A_SIDE, side // _BLOCK_PX) for side in plane.shape]
    steps = [
        side // max(count, 1) * stride
        for side, count, stride in zip(plane.shape, counts, plane.strides, strict=True)
    ]
    blocks = np.lib.stride_tricks.as_strided(plane, (*counts, _BLOCK_PX, _BLOCK_PX), (*steps, *plane.strides))
    return blocks.astype(np.float32).reshape(-1, _BLOCK_PX**2)


def show_the_same(first: Floats, second: Floats) -> bool:
    """Whether two frames' blocks differ by no more than noise and the lamp's flicker."""
    if first.shape != second.shape or not first.size:
        return False
    difference = second - first * (second.sum() / max(first.sum(), 1))
    means = difference.mean(axis=1)
    spreads = np.sqrt(np.maximum(np.square(difference).mean(axis=1) - np.square(means), 0))
    has_moved = np.abs(means) > _MOVED_SPREADS * spreads + _MOVED_DN
    # Another fine texture leaves the mean alone. But it differs by more than the first one's own spread.
    textures = first.std(axis=1)
    has_other_texture = (textures > _TEXTURE_DN) & (spreads > textures)
    return bool(np.count_nonzero(has_moved | has_other_texture) <= _MOVED_SHARE * len(means))


class Alarms:
    """Each ends with the first part that breaks its run. Undecided parts neither break one nor add to it."""

    def __init__(self, settings: AlarmSettings) -> None:
        self.notices: tuple[Notice, ...] = ()
        self._settings = settings
        self._rejects = self._ids_in_view = 0
        self._last_id: str | int | None = None
        self._last_blocks: Floats = np.empty((0, 0))

    def observe(self, finished: FinishedPart) -> None:
        result, settings = finished.result, self._settings
        if result.verdict is Verdict.UNDECIDED:
            return
        self._rejects = self._rejects + 1 if result.verdict is Verdict.REJECT else 0
        if result.trigger and settings.same_picture:
            self._compare(result.part or result.trigger.n, finished.exposures[0].pixels)
        messages = {}
        if 0 < settings.same_picture <= self._ids_in_view:
            messages["same_picture"] = (
                f"{settings.same_picture} or more parts in a row showed the same picture. "
                "Check whether one part is stuck in view while the others go by uninspected."
            )
        if 0 < settings.rejects <= self._rejects:
            messages["rejects"] = (
                f"{settings.rejects} or more parts in a row were rejected. "
                "Check the process, the product that is chosen, and the lens for dirt."
            )
        self.notices = tuple(Notice(check, Severity.ALARM, message) for check, message in messages.items())

    def _compare(self, part: str | int | None, pixels: Pixels) -> None:
        blocks = sample_blocks(pixels)
        if not show_the_same(self._last_blocks, blocks):
            self._ids_in_view = 1
        elif part != self._last_id:
            self._ids_in_view += 1
        self._last_id, self._last_blocks = part, blocks
