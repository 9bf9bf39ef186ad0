"""Runs every look on a frame, on all cores."""

from collections import deque
from concurrent.futures import Future, wait
from dataclasses import dataclass

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Mask, Pixels
from tilewatch.support.parallel import single_threads, usable_cores
from tilewatch.vision import whole
from tilewatch.vision.light_measures import Measured, measure_light
from tilewatch.vision.locator import Doubt, Locator, Outline, Placement, outline_map
from tilewatch.vision.model_file import Model
from tilewatch.vision.preprocessing import enhance
from tilewatch.vision.pyramid import Pyramid
from tilewatch.vision.scoring import Evidence
from tilewatch.vision.spec import Look
from tilewatch.vision.tiling import Tile, tile_input, tiles_of


@dataclass(frozen=True)
class Findings:
    """Raw scores, before any threshold."""

    placement: Placement
    light: Measured
    evidence: dict[Look, Evidence]
    pixels: Pixels
    """The frame as the networks saw it."""
    codes: Floats
    """Of the whole-part view."""


@dataclass
class _TileWork:
    """The tiles of one frame, shared between the threads."""

    pixels: Pixels
    waiting: deque[Tile]
    answers: Floats
    scored: Mask | None = None
    """Known once the part is located. From then on, tiles of nothing but belt are skipped."""


def locator_of(model: Model) -> Locator:
    backdrop = model.spec.backdrop
    outline = Outline(*(model.arrays[f"outline/{name}"] for name in Outline._fields)) if backdrop else None
    return Locator(backdrop, outline, model.spec.preprocessing.ignore)


class Looks:
    """One thread locates the part and looks at all of it, then joins the others at the tiles."""

    def __init__(self, model: Model, threads: int | None = None) -> None:
        # OpenCV's own threads would only compete with ours.
        cv2.setNumThreads(0)
        self.locator = locator_of(model)
        self._spec = model.spec
        self._tile, self._encoder, self._memory = (
            model.graphs[name] for name in ("tile", "encoder", "memory")
        )
        weights = model.arrays["tile/channel_weights"] * self._tile.output.scale
        self._to_raw = np.append(weights, -weights.sum() * self._tile.output.zero_point)[None]
        self._usual_error = float(model.arrays["whole/usual_error"])
        self._defect_head = model.arrays.get("whole/defect_head")
        self._threads = single_threads(threads or usable_cores(), "look")
        warming = [thread.submit(self._tile.warm_up) for thread in self._threads]
        warming += [self._threads[0].submit(graph.warm_up) for graph in (self._encoder, self._memory)]
        for job in warming:
            job.result()

    def close(self) -> None:
        for thread in self._threads:
            thread.shutdown()

    def examine(self, frame: Pixels) -> Findings | Doubt:
        """`frame` has been through `conform`."""
        height, width = frame.shape[:2]
        # A tile that was somehow left out gives no finite score, so it can never read as clean.
        answers = np.full((-(-height // CELL_PX), -(-width // CELL_PX)), np.inf, np.float32)
        pixels = enhance(frame, self._spec.preprocessing.enhance)
        work = _TileWork(pixels, deque(tiles_of(height, width)), answers)
        first = self._threads[0].submit(self._look_at_part, frame, work)
        others = [thread.submit(self._look_at_tiles, work) for thread in self._threads]
        jobs: list[Future[object]] = [first, *others]  # type: ignore[list-item]
        # The frame may be borrowed memory, so no thread may outlast this call, even after an error.
        wait(jobs)
        for job in jobs:
            job.result()
        findings = first.result()
        if isinstance(findings, Findings):
            findings.evidence["tile"] = Evidence.of(answers, findings.placement.scored)
        return findings

    def _look_at_part(self, frame: Pixels, work: _TileWork) -> Findings | Doubt:
        pyramid = Pyramid(frame)
        placement = self.locator.locate(pyramid)
        if doubt := self.locator.miscount(placement):
            work.waiting.clear()
            return doubt
        work.scored = placement.scored
        view = self._spec.view
        view_pixels, scored = whole.view_of(
            pyramid if work.pixels is frame else Pyramid(work.pixels), placement, view
        )
        codes = whole.encode(self._encoder, whole.levelled(view_pixels, scored), view)
        excess = whole.restoration_error(self._memory, codes) - self._usual_error
        if self._defect_head is not None:
            excess += whole.likeness_to_defects(codes, self._defect_head)
        whole_map = whole.on_frame(whole.smoothed(excess, scored, view), placement, view)
        evidence: dict[Look, Evidence] = {"whole": Evidence.of(whole_map, placement.scored)}
        if placement.deviation is not None:
            evidence["outline"] = Evidence.of(outline_map(placement.deviation), placement.scored)
        return Findings(placement, measure_light(pyramid, placement), evidence, work.pixels, codes)

    def _look_at_tiles(self, work: _TileWork) -> None:
        while True:
            try:
                tile = work.waiting.popleft()
            except IndexError:
                return
            if work.scored is not None and not work.scored[tile.cells].any():
                work.answers[tile.cells] = 0
            else:
                steps = self._tile(tile_input(work.pixels, tile))[tile.answer]
                work.answers[tile.cells] = cv2.transform(steps.astype(np.float32), self._to_raw)
