"""Locates the part in a frame and runs the detectors on it, on all cores."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from typing import TypeAlias

import cv2

from tilewatch.records import Pixels
from tilewatch.support.parallel import single_threads, usable_cores
from tilewatch.vision.detectors.base import Detector, Subject
from tilewatch.vision.light_measures import Measured, measure_light
from tilewatch.vision.locator import Doubt, Locator, Outline
from tilewatch.vision.model_file import Model
from tilewatch.vision.preprocessing import enhance
from tilewatch.vision.pyramid import Pyramid

_Job: TypeAlias = Callable[[], None]


@dataclass(frozen=True)
class Findings:
    """Raw scores, before any threshold."""

    subject: Subject
    light: Measured
    frame: Pixels
    """Before any enhancement."""


def locator_of(model: Model) -> Locator:
    backdrop = model.spec.backdrop
    outline = Outline(*(model.arrays[f"outline/{name}"] for name in Outline._fields)) if backdrop else None
    return Locator(backdrop, outline, model.spec.preprocessing.ignore)


class Examiner:
    def __init__(self, model: Model, detectors: Sequence[Detector], threads: int | None = None) -> None:
        # OpenCV's own threads would only compete with ours.
        cv2.setNumThreads(0)
        self.locator = locator_of(model)
        self._enhancements = model.spec.preprocessing.enhance
        self._detectors = detectors
        self._threads = single_threads(threads or usable_cores(), "inspect")
        warming = [
            thread.submit(graph.warm_up)
            for detector in detectors
            for graph in detector.graphs
            for thread in (self._threads[:1] if detector.one_thread else self._threads)
        ]
        for job in warming:
            job.result()

    def close(self) -> None:
        for thread in self._threads:
            thread.shutdown()

    def examine(self, frame: Pixels) -> Findings | Doubt:
        """`frame` has been through `conform`."""
        pyramid = Pyramid(frame)
        placement = self.locator.locate(pyramid)
        if doubt := self.locator.miscount(placement):
            return doubt
        enhanced = enhance(frame, self._enhancements)
        subject = Subject(pyramid if enhanced is frame else Pyramid(enhanced), placement)
        light: list[Measured] = []
        first = [detector for detector in self._detectors if not detector.second_pass]
        self._run(first, subject, lambda: light.append(measure_light(pyramid, placement)))
        if second := [detector for detector in self._detectors if detector.second_pass]:
            self._run(second, subject)
        return Findings(subject, light[0], frame)

    def _run(self, detectors: Sequence[Detector], subject: Subject, *other_jobs: _Job) -> None:
        plans = {detector: detector.plan(subject) for detector in detectors}
        own: deque[_Job] = deque()
        shared = deque(other_jobs)
        for detector, work in plans.items():
            (own if detector.one_thread else shared).extend(work.jobs)
        running = [self._threads[0].submit(_work_through, own)]
        running += [thread.submit(_work_through, shared) for thread in self._threads]
        # The frame may be borrowed memory, so no thread may outlast this call, even after an error.
        wait(running)
        for job in running:
            job.result()
        subject.evidence.update({detector.name: work.finish() for detector, work in plans.items()})


def _work_through(jobs: deque[_Job]) -> None:
    while True:
        try:
            job = jobs.popleft()
        except IndexError:
            return
        job()
