"""`tilewatch replay`"""

import json
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tilewatch.errors import ConfigError
from tilewatch.records import Reason


def replay(
    model: Annotated[Path, Argument(help="A model file.")],
    paths: Annotated[list[Path], Argument(help="Image files, or folders of them.")],
    jsonl: Annotated[Path | None, Option(help="Write one result record a line.")] = None,
) -> None:
    """Inspect stored frames through the daemon's pipeline. Publishes nothing."""
    from tilewatch.images import find_images
    from tilewatch.vision.inspector import Inspector

    files = [file for path in paths for file in (find_images(path) if path.is_dir() else [path])]
    if not files:
        raise ConfigError("There are no images there. Name image files, or folders that hold some.")
    reasons: Counter[Reason | None] = Counter()
    with Inspector.load(model) as inspector, ExitStack() as stack:
        records = stack.enter_context(jsonl.open("w", encoding="utf-8")) if jsonl else None
        for file in files:
            result = inspector.inspect_file(file)
            reasons[result.reason] += 1
            typer.echo(f"{result.verdict:9} {result.score} {file}")
            if records:
                records.write(json.dumps(result.to_record()) + "\n")
    if reasons[Reason.UNREADABLE]:
        raise typer.Exit(1)
