"""Inspects stored frames again: files, folders and recordings."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from tilewatch.dataset.images import find_images, read_image, write_image
from tilewatch.errors import ConfigError, ImageError
from tilewatch.records import FrameResult, Pixels, Reason, Verdict
from tilewatch.records.parts import PartResult
from tilewatch.storage.recording import KeptFrame, Recording, is_recording
from tilewatch.support.parallel import usable_cores
from tilewatch.vision.heatmap import overlay
from tilewatch.vision.inspector import Inspector

_HEATMAP_SIDE = 2048
_MAX_DECODERS = 4


@dataclass(frozen=True)
class Filter:
    """Which frames of a recording to take. An empty field lets all through."""

    since: datetime | None = None
    until: datetime | None = None
    parts: tuple[str, ...] = ()
    verdicts: tuple[str, ...] = ()
    product: str | None = None

    def admits(self, result: PartResult) -> bool:
        time = datetime.fromisoformat(result.overall.time)
        return (
            (self.since or time) <= time <= (self.until or time)
            and (not self.parts or result.part in self.parts)
            and (not self.verdicts or result.verdict in self.verdicts)
            and self.product in (None, result.product)
        )


@dataclass(frozen=True)
class Job:
    path: Path
    model: Path
    recorded: KeptFrame | None = None
    """What the line and the operator made of this frame."""
    heatmap: Path | None = None


def list_jobs(paths: Sequence[Path], model: Path | None, wanted: Filter) -> list[Job]:
    """With no model, each frame of a recording meets the one that judged it."""
    jobs: list[Job] = []
    for path in paths:
        if is_recording(path):
            jobs += _recorded_jobs(path, model, wanted)
        elif model is None or wanted != Filter():
            raise ConfigError(
                f"{path} is not a recording. Filters and `recorded` need a station's `state_dir`."
            )
        else:
            jobs += [Job(file, model) for file in (find_images(path) if path.is_dir() else [path])]
    return jobs


def _recorded_jobs(folder: Path, model: Path | None, wanted: Filter) -> Iterator[Job]:
    with closing(Recording(folder)) as recording:
        for frame in recording.frames():
            # A frame that came while no model could judge it has nothing to reproduce.
            if wanted.admits(frame.result) and (judge := model or frame.model):
                yield Job(frame.path, judge, frame)


def with_heatmaps(jobs: Sequence[Job], folder: Path) -> list[Job]:
    """Name each frame's heatmap after its place among the inputs. Earlier heatmaps are not inputs."""
    suffix, inside = ".heatmap.png", folder.absolute()
    jobs = [
        job for job in jobs if not (job.path.name.endswith(suffix) and inside in job.path.absolute().parents)
    ]
    places = [Path(os.path.normpath(job.path.absolute())) for job in jobs]
    top = os.path.commonpath([place.parent for place in places] or [inside])
    return [
        replace(job, heatmap=folder / f"{place.relative_to(top)}{suffix}")
        for job, place in zip(jobs, places, strict=True)
    ]


def replay_jobs(jobs: Sequence[Job], threads: int | None = None) -> Iterator[tuple[Job, FrameResult]]:
    """In order. Files are decoded a few at once between inspections, which so keep the line's timings."""
    batch_size = min(threads or usable_cores(), _MAX_DECODERS)
    with ThreadPoolExecutor(batch_size) as pool:
        for model, group in groupby(jobs, lambda job: job.model):
            with Inspector.load(model, threads) as inspector:
                queue = list(group)
                for start in range(0, len(queue), batch_size):
                    yield from _replay_batch(queue[start : start + batch_size], inspector, pool)


def _replay_batch(
    jobs: list[Job], inspector: Inspector, pool: ThreadPoolExecutor
) -> list[tuple[Job, FrameResult]]:
    def draw(job: Job, pixels: Pixels | ImageError, result: FrameResult) -> None:
        if job.heatmap and result.heatmap is not None and not isinstance(pixels, ImageError):
            write_image(job.heatmap, overlay(inspector.conform(pixels), result, _HEATMAP_SIDE))

    images = list(pool.map(_decode, jobs))
    results = [
        FrameResult.undecided(Reason.UNREADABLE, str(image), model=inspector.model)
        if isinstance(image, ImageError)
        else inspector.inspect(image)
        for image in images
    ]
    list(pool.map(draw, jobs, images, results))
    return [(job, replace(result, source=str(job.path))) for job, result in zip(jobs, results, strict=True)]


def _decode(job: Job) -> Pixels | ImageError:
    try:
        return read_image(job.path)
    except ImageError as error:
        return error


@dataclass(frozen=True)
class LabelTally:
    label: str
    mistake: str
    labelled: int
    wrong: list[tuple[Job, FrameResult]]
    wrong_on_line: int


def against_labels(done: Sequence[tuple[Job, FrameResult]]) -> Iterator[LabelTally]:
    """An escape is `ok` for a defective part. A false reject is anything else for a good one."""
    labelled = [(job, now, kept, kept.label) for job, now in done if (kept := job.recorded) and kept.label]
    for defective, label, mistake in ((True, "defective", "escapes"), (False, "good", "false rejects")):
        if frames := [(job, now, kept) for job, now, kept, truth in labelled if truth.defective == defective]:
            wrong = [(job, now) for job, now, _ in frames if (now.verdict is Verdict.OK) == defective]
            on_line = sum((kept.result.verdict is Verdict.OK) == defective for _, _, kept in frames)
            yield LabelTally(label, mistake, len(frames), wrong, on_line)


def to_record(job: Job, result: FrameResult) -> dict[str, Any]:
    """A recorded frame keeps its part, number and time. `recorded` says how the line judged it."""
    if not job.recorded:
        return result.to_record()
    line, label = job.recorded.result.to_record(), job.recorded.label
    identity = {key: line[key] for key in ("part", "n", "seq", "time", "station", "product")}
    judgement = {key: line[key] for key in ("verdict", "reason", "score", "model")}
    labelled = {"label": label.model_dump()} if label else {}
    return result.to_record() | identity | {"replay": True, "recorded": judgement} | labelled
