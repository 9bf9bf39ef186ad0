"""`tilewatch replay`"""

import json
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tilewatch.errors import ConfigError
from tilewatch.support.files import write_atomically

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
    records = []
    try:
        for job, result in replay_jobs(jobs, threads):
            records.append(to_record(job, result))
            typer.echo(_line(records[-1]))
            if records[-1]["reason"] == "unreadable":
                typer.echo(_printable(f"error: {result.detail}"), err=True)
    finally:
        # What an interrupted run has done is kept.
        if jsonl and records:
            write_atomically(jsonl, "".join(json.dumps(record) + "\n" for record in records).encode())
    _summarise(records)
    raise typer.Exit(int(any(record["reason"] == "unreadable" for record in records)))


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


def _judgement(record: dict[str, Any]) -> str:
    score = "-" if record["score"] is None else f"{record['score']:.2f}"
    return f"{record['verdict']:9} {score:>6}"


def _name(record: dict[str, Any]) -> str:
    return (
        f"seq {record['seq']}  {record['time']}  {record['part'] or ''}"
        if record["seq"]
        else record["source"]
    )


def _line(record: dict[str, Any]) -> str:
    why = f"  ({record['reason']}: {record['detail']})" if record["detail"] else ""
    return _printable(f"{_judgement(record)}  {_name(record)}{why}")


def _summarise(records: list[dict[str, Any]]) -> None:
    counts = Counter(record["verdict"] for record in records)
    typer.echo(
        f"\n{len(records)} frames: "
        + ", ".join(f"{counts[verdict]} {verdict}" for verdict in _VERDICTS)
        + "."
    )
    if recorded := [record for record in records if "recorded" in record]:
        changed = [record for record in recorded if record["verdict"] != record["recorded"]["verdict"]]
        same = sum(record["score"] == record["recorded"]["score"] for record in recorded)
        typer.echo(
            f"{same} of {len(recorded)} scores equal the line's. {len(changed)} verdicts would change."
        )
        for record in changed:
            typer.echo(
                _printable(f"  {_judgement(record['recorded'])} -> {_judgement(record)}  {_name(record)}")
            )
