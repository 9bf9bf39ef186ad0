"""Image in, result out."""

import hashlib
import logging
import time
from dataclasses import replace
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from tilewatch.dataset.images import read_image
from tilewatch.errors import ImageError, OutOfMemory
from tilewatch.records import FrameResult, ModelId, Pixels, Reason, Verdict
from tilewatch.support.memory import is_out_of_memory
from tilewatch.vision.detectors import detectors_of
from tilewatch.vision.embedding import Embedder
from tilewatch.vision.examiner import Examiner, Findings
from tilewatch.vision.lighting import LightingGuard
from tilewatch.vision.locator import Doubt
from tilewatch.vision.model_file import Model, damaged, read_model_bytes, unpack_model
from tilewatch.vision.preprocessing import FrameMismatch, conform, enhance
from tilewatch.vision.scoring import find_defects, score_map, to_score, with_millimetres
from tilewatch.vision.tiling import RIM_PX, crop_around

log = logging.getLogger(__name__)

_CUT_OFF = Doubt(
    Reason.PART_CUT_OFF, "The part reaches past the edge of the frame. Check the trigger's timing."
)
_GRAZING = 0.15
"""Up to this much contact with the frame's edge, the protrusion may itself be the defect."""


class Inspector:
    """A loaded model. It may be called from any thread."""

    def __init__(self, model: Model, file_bytes: bytes = b"", threads: int | None = None) -> None:
        self.spec = model.spec
        self.file_bytes = file_bytes
        self.model = ModelId(model.spec.name, hashlib.sha256(file_bytes).hexdigest())
        self.embedder = Embedder(model)
        self._reconstructor = model.graphs["reconstruction"]
        self._guard = LightingGuard(model.spec.lights)
        self._detectors = detectors_of(model)
        self._scales = {detector.name: model.spec.scales[detector.name] for detector in self._detectors}
        self._examiner = Examiner(model, self._detectors, threads)

    @classmethod
    def load(cls, path: str | PathLike[str], threads: int | None = None) -> Self:
        """Read, check and self-test a model file. Raises ModelError. `threads` defaults to every core."""
        path = Path(path)
        content = read_model_bytes(path)
        model = unpack_model(content, path)
        try:
            return cls(model, content, threads)
        except KeyError as error:
            raise damaged(path, f"it lacks {error}") from None

    def close(self) -> None:
        self._examiner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def conform(self, image: Pixels) -> Pixels:
        """8-bit pixels with the model's channels. Raises FrameMismatch."""
        return conform(image, self.spec.preprocessing)

    def prepared(self, image: Pixels) -> Pixels:
        """The pixels that the networks see: conformed, then enhanced."""
        return enhance(self.conform(image), self.spec.preprocessing.enhance)

    def inspect(self, image: Pixels) -> FrameResult:
        """Judge a grey or RGB image of uint8 or uint16. Never raises: every failure is `undecided`."""
        start = time.perf_counter()
        try:
            found = self._examiner.examine(self.conform(image))
            result = FrameResult.undecided(*found) if isinstance(found, Doubt) else self._judge(found)
        except FrameMismatch as error:
            result = FrameResult.undecided(Reason.FRAME_MISMATCH, str(error))
        except Exception as error:
            result = FrameResult.undecided(Reason.INTERNAL_ERROR, _logged(error))
        elapsed_ms = round(1000 * (time.perf_counter() - start), 2)
        return replace(result, model=self.model, timings_ms={"inspect": elapsed_ms})

    def inspect_file(self, path: Path) -> FrameResult:
        try:
            result = self.inspect(read_image(path))
        except ImageError as error:
            result = FrameResult.undecided(Reason.UNREADABLE, str(error), model=self.model)
        return replace(result, source=str(path))

    def reconstruct(self, image: Pixels, x: int, y: int) -> tuple[Pixels, Pixels]:
        """The crop around a point, and what the tile autoencoder makes of it."""
        crop = crop_around(self.prepared(image), x, y)
        inner = crop[RIM_PX:-RIM_PX, RIM_PX:-RIM_PX].copy()
        restored = self._reconstructor.floats(crop).reshape(inner.shape) * 128 + 128
        return inner, np.clip(restored, 0, 255).astype(np.uint8)

    def _judge(self, found: Findings) -> FrameResult:
        subject, scales = found.subject, self._scales
        scores = {name: to_score(subject.evidence[name].peak, scale) for name, scale in scales.items()}
        if not np.isfinite(list(scores.values())).all():
            raise ValueError("a score is not a number")
        light = self._guard.check(found.light)
        doubt = light.doubt
        # This can only turn `undecided` into `reject`.
        if doubt and max(scores.values()) > 1 and light.is_the_parts_doing(found.frame):
            doubt = None
        lamp_moved = doubt is not None and "direction" in light.outside
        counted = [d for d in self._detectors if not (lamp_moved and d.needs_taught_light)]
        score = max(scores[detector.name] for detector in counted)
        shown = [d.name for d in counted if d.shown_when_calm or scores[d.name] == score]
        maps = {name: score_map(subject.evidence[name], scales[name]) for name in shown}
        defects = find_defects({name: maps[name] for name in maps if scores[name] > 1}, subject.pixels.shape)
        cut_off = self._examiner.locator.cut_off(subject.placement)
        if cut_off > (_GRAZING if score > 1 else 0):
            doubt = _CUT_OFF
        if doubt:
            result = FrameResult.undecided(*doubt)
        elif score > 1:
            result = FrameResult(Verdict.REJECT, Reason.DEFECT)
            defects = self.embedder.with_types(subject.pixels, defects)
        else:
            result = FrameResult(Verdict.OK, None)
        um_per_px = self.spec.preprocessing.um_per_px
        return replace(
            result,
            score=score,
            defects=tuple(with_millimetres(defect, um_per_px) for defect in defects),
            lighting={name: round(deviation, 3) for name, deviation in light.deviations.items()},
            heatmap=reduce(np.maximum, maps.values()),
        )


def _logged(error: Exception) -> str:
    if is_out_of_memory(error):
        log.error("%s", shortage := OutOfMemory("inspect the frame"))
        return str(shortage)
    log.error("Inspection failed", exc_info=error)
    return f"{type(error).__name__}: {error}"
