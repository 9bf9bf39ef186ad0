"""Reads every training frame once, to settle the preprocessing and to split the frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tilewatch.cli.terminal import progress_bar
from tilewatch.dataset.images import read_image
from tilewatch.errors import DataError, ImageError
from tilewatch.records import Pixels
from tilewatch.support.parallel import Answer, Item, in_order
from tilewatch.vision.preprocessing import FrameMismatch, conform, without_false_colour
from tilewatch.vision.spec import Preprocessing, Spec
from tilewatch_training.recipe import Recipe
from tilewatch_training.samples import Sample, file_hash, truth_of

MIN_GOOD_PARTS = 8
MIN_SIDE_PX = 32
MAX_HELD_OUT = 240
_SIZE_SLACK = 0.03


def in_parallel(label: str, job: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
    """`in_order`, with a progress bar."""
    with progress_bar(label, len(items)) as advance:
        for answer in in_order(job, items):
            yield answer
            advance()


def distinct(samples: Sequence[Sample]) -> tuple[list[Sample], list[str]]:
    """The samples without copies, which could fall on both sides of the split, and each one's hash."""
    kept: dict[str | Path, tuple[Sample, str]] = {}
    for sample, digest in zip(samples, in_parallel("Hashing files", file_hash, samples), strict=True):
        other = kept.get(digest or sample.path, (sample, digest))[0]
        if other.defective != sample.defective and other.relabelled == sample.relabelled:
            raise DataError(f"{other.path} and {sample.path} are one picture with two labels. Remove one.")
        kept[digest or sample.path] = sample if sample.relabelled else other, digest
    for sample, _ in kept.values():
        truth_of(sample, None)  # A mask that cannot be used is named now, not minutes into the training.
    return [sample for sample, _ in kept.values()], [digest for _, digest in kept.values()]


def load_frame(sample: Sample, preprocessing: Preprocessing) -> Pixels:
    try:
        return conform(read_image(sample.path), preprocessing)
    except FrameMismatch as error:
        raise DataError(f"{sample.path} does not match the other training frames. {error}") from None


class Facts(Spec):
    """What one file holds, or why it cannot be read."""

    error: str | None = None
    width: int = 0
    height: int = 0
    colour: bool = False
    bits: int | None = None
    """For a 16-bit file, the fewest bits that its values can have come from."""


def read_facts(sample: Sample) -> Facts:
    try:
        image = without_false_colour(read_image(sample.path))
    except ImageError as error:
        return Facts(error=str(error))
    bits = None
    if image.itemsize == 2:
        # Data shifted or stretched to fill 16 bits shows in its low bits, however dark it is.
        filled = image.any() and not ((image & 3).any() and (image % 257).any())
        bits = 16 if filled else next(n for n in (8, 10, 12, 14, 16) if int(image.max()) < 2**n)
    return Facts(width=image.shape[1], height=image.shape[0], colour=image.ndim == 3, bits=bits)


def settle_preprocessing(facts: Sequence[Facts], recipe: Recipe) -> Preprocessing:
    def accepted(sides: Iterable[int]) -> tuple[int, int]:
        low, *_, high = sorted([*sides] * 2)
        if low < MIN_SIDE_PX:
            raise DataError(f"A training frame is only {low} pixels across. The least is {MIN_SIDE_PX}.")
        slack = _SIZE_SLACK * (low != high)
        return int(low * (1 - slack)), int(high * (1 + slack))

    return Preprocessing(
        channels=3 if any(f.colour for f in facts) else 1,
        bit_depth=recipe.bit_depth or max((f.bits for f in facts if f.bits), default=16),
        width_range=accepted(f.width for f in facts),
        height_range=accepted(f.height for f in facts),
        enhance=recipe.enhance,
        ignore=tuple((r.x, r.y, r.width, r.height) for r in recipe.ignore),
        um_per_px=recipe.um_per_px,
    )


class Split(NamedTuple):
    fit: list[Sample]
    held_out: list[Sample]
    """Good frames that the tile network and the outline do not learn from, to set their thresholds."""
    defective: list[Sample]

    @property
    def good(self) -> list[Sample]:
        return self.fit + self.held_out


def split_frames(samples: Sequence[Sample], seed: int) -> Split:
    """Each physical part falls on one side. Frames that an operator relabelled are never held out."""
    good = [s for s in samples if not s.defective]
    relabelled = {s.part for s in good if s.relabelled}
    parts = [part for part in dict.fromkeys(s.part for s in good) if part not in relabelled]
    if len(parts) < MIN_GOOD_PARTS:
        raise DataError(
            f"Training needs readable pictures of at least {MIN_GOOD_PARTS} different good parts, and there "
            f"are {len(parts)}. Copies and relabelled frames do not count. Capture more: 40 is a sound start."
        )
    count = max(4, min(round(0.3 * len(parts)), max(15, round(0.2 * len(parts))), MAX_HELD_OUT))
    held = {parts[n] for n in np.random.default_rng(seed).permutation(len(parts))[:count]}
    return Split(
        fit=[s for s in good if s.part not in held],
        held_out=[s for s in good if s.part in held],
        defective=[s for s in samples if s.defective],
    )


def some_of(samples: Sequence[Sample], count: int, seed: int) -> list[Sample]:
    """A seeded choice, in the original order."""
    return [samples[n] for n in np.sort(np.random.default_rng(seed).permutation(len(samples))[:count])]


def some_with_relabelled(samples: Sequence[Sample], count: int, seed: int) -> list[Sample]:
    """A seeded choice, and every frame that an operator took the trouble to label."""
    return some_of([s for s in samples if not s.relabelled], count, seed) + [
        s for s in samples if s.relabelled
    ]


def lit_all_round(samples: Sequence[Sample]) -> bool:
    """Whether the frames were lit from three azimuths or more."""
    return len({sample.condition.azimuth_deg for sample in samples} - {None}) >= 3
