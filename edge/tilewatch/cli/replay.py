"""`tilewatch replay`"""

import json
from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tilewatch.errors import ConfigError
from tilewatch.support.files import write_atomically

if TYPE_CHECKING:
    from tilewatch.records import FrameResult
    from tilewatch.tools.replay import Job

_AS_RECORDED = Path("recorded")
_VERDICTS = ("ok", "reject", "undecided")


def replay(
    model: Annotated[Path, Argument(help="A model file, or `recorded` for the models in a recording.")],
    paths: Annotated[list[Path], Argument(help="Image files, folders of them, or a station's state_dir.")],
    jsonl: Annotated[Path | None, Option(help="Write one result record a line.")] = None,
    heatmaps: Annotated[Path | None, Option(help="Write a heatmap of each frame into this folder.")] = None,
    since: Annotated[str | None, Option(help="Recorded from this time on, like 2026-03-02T06:00.")] = None,
    until: Annotated[str | None, Option(help="Recorded up to this time, or the end of this day.")] = None,
    part: Annotated[list[str] | None, Option(help="Recorded with this part id. Repeatable.")] = None,
    verdict: Annotated[
        list[str] | None, Option(help="Recorded as ok, reject or undecided. Repeatable.")
    ] = None,
    product: Annotated[str | None, Option(help="Recorded for this product.")] = None,
    threads: Annotated[int | None, Option(min=1, max=256, help="Cores to use. [default: all]")] = None,
) -> None:
    """Inspect stored frames through the daemon's pipeline. Publishes nothing."""
    from tilewatch.records import Reason
    from tilewatch.support.heap import keep_freed_memory
    from tilewatch.tools.replay import Filter, list_jobs, replay_jobs, to_record, with_heatmaps

    verdicts = tuple(word.lower() for word in verdict or ())
    if not set(verdicts) <= set(_VERDICTS):
        raise ConfigError(f"--verdict takes one of {', '.join(_VERDICTS)}.")
    wanted = Filter(_time(since), _time(until, to_end_of_day=True), tuple(part or ()), verdicts, product)
    jobs = list_jobs(paths, None if model == _AS_RECORDED else model, wanted)
    jobs = with_heatmaps(jobs, heatmaps) if heatmaps else jobs
    if not jobs:
        remedy = "Name image files, or folders that hold some" if wanted == Filter() else "Widen the filters"
        raise ConfigError(f"There are no frames to replay. {remedy}.")
    if jsonl:
        _prepare_output(jsonl)
    keep_freed_memory()
    done: list[tuple[Job, FrameResult]] = []
    try:
        for job, result in replay_jobs(jobs, threads):
            done.append((job, replace(result, heatmap=None)))
            why = f"  ({result.reason.word}: {result.detail})" if result.reason and result.detail else ""
            typer.echo(_printable(f"{_judgement(result)}  {_name(job)}{why}"))
            if result.reason is Reason.UNREADABLE:
                typer.echo(_printable(f"error: {result.detail}"), err=True)
    finally:
        # What an interrupted run has done is kept.
        if jsonl and done:
            write_atomically(jsonl, "".join(json.dumps(to_record(*pair)) + "\n" for pair in done).encode())
    _summarise(done)
    _compare_with_line(done)
    _compare_with_labels(done)
    raise typer.Exit(int(any(result.reason is Reason.UNREADABLE for _, result in done)))


def _time(text: str | None, to_end_of_day: bool = False) -> datetime | None:
    """A time with no zone is this machine's."""
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        if to_end_of_day and len(text.strip()) <= len("2026-03-02"):
            moment += timedelta(days=1, microseconds=-1)
        return moment.astimezone()
    except (ValueError, OverflowError):
        raise ConfigError(
            f"Cannot read the time {text!r}. Write it like 2026-03-02 or 2026-03-02T06:00."
        ) from None


def _prepare_output(path: Path) -> None:
    if path.exists() and not (
        path.is_file() and (path.suffix.lower() in (".jsonl", ".json") or not path.stat().st_size)
    ):
        raise ConfigError(f"{path} exists and is not a .jsonl file, so it is not replaced. Name another.")
    path.parent.mkdir(parents=True, exist_ok=True)


def _printable(text: str) -> str:
    """File names can hold control characters, and bytes that are no text at all."""
    return "".join(character if character.isprintable() else "?" for character in text)


def _judgement(result: "FrameResult") -> str:
    score = "-" if result.score is None else f"{result.score:.2f}"
    return f"{result.verdict:9} {score:>6}"


def _name(job: "Job") -> str:
    if not job.recorded:
        return str(job.path)
    line = job.recorded.result
    return f"seq {line.seq}  {line.overall.time}  {line.part or ''}"


def _summarise(done: "list[tuple[Job, FrameResult]]") -> None:
    counts = Counter(result.verdict.value for _, result in done)
    typer.echo(f"\n{len(done)} frames: {', '.join(f'{counts[verdict]} {verdict}' for verdict in _VERDICTS)}.")


def _compare_with_line(done: "list[tuple[Job, FrameResult]]") -> None:
    if not (recorded := [(job, job.recorded.result.overall, now) for job, now in done if job.recorded]):
        return
    changed = [(job, then, now) for job, then, now in recorded if now.verdict is not then.verdict]
    same = sum(now.score == then.score for _, then, now in recorded)
    typer.echo(f"{same} of {len(recorded)} scores equal the line's. {len(changed)} verdicts would change.")
    for job, then, now in changed:
        typer.echo(_printable(f"  {_judgement(then)} -> {_judgement(now)}  {_name(job)}"))


def _compare_with_labels(done: "list[tuple[Job, FrameResult]]") -> None:
    from tilewatch.tools.replay import against_labels

    for tally in against_labels(done):
        typer.echo(
            f"{tally.mistake.capitalize()}: {len(tally.wrong)} of {tally.labelled} frames "
            f"labelled {tally.label}, where the line had {tally.wrong_on_line}."
        )
        for job, result in tally.wrong:
            typer.echo(_printable(f"  {_judgement(result)}  {_name(job)}"))
