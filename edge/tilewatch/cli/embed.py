"""`tilewatch embed`"""

import io
import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tilewatch.cli.terminal import progress_bar
from tilewatch.errors import ConfigError, TilewatchError
from tilewatch.support.files import write_atomically


def embed(
    model: Annotated[Path, Argument(help="A model file.")],
    paths: Annotated[list[Path], Argument(help="Image files, or folders of them.")],
    out: Annotated[Path, Option(help="The vectors. Their index goes beside it, as *.index.jsonl.")] = Path(
        "vectors.npy"
    ),
    defects: Annotated[
        bool, Option("--defects", help="One vector for each defect found, not for each frame.")
    ] = False,
) -> None:
    """Write the autoencoder's bottleneck vectors of frames or of their defects."""
    import numpy as np

    from tilewatch.dataset.images import find_images, read_image
    from tilewatch.records import Floats
    from tilewatch.support.parallel import in_order
    from tilewatch.vision.inspector import Inspector

    files = [file for path in paths for file in (find_images(path) if path.is_dir() else [path])]
    if not files:
        raise ConfigError("There are no images there. Name image files, or folders that hold some.")
    if out.suffix != ".npy":
        raise ConfigError(f"{out} must end in .npy. Name another file.")

    def rows_of(file: Path) -> list[tuple[dict[str, Any], Floats]] | TilewatchError:
        try:
            image = read_image(file)
            pixels = inspector.prepared(image)
        except TilewatchError as error:
            return error
        if not defects:
            return [({}, inspector.embedder.embed(pixels, (0, 0, pixels.shape[1], pixels.shape[0])))]
        return [
            (asdict(d), inspector.embedder.embed_defect(pixels, d)) for d in inspector.inspect(image).defects
        ]

    index: list[str] = []
    vectors, failed = [], False
    with Inspector.load(model) as inspector, progress_bar("Embedding", len(files)) as advance:
        for file, rows in zip(files, in_order(rows_of, files), strict=True):
            advance()
            if isinstance(rows, TilewatchError):
                typer.echo(f"error: {file} is left out. {rows}", err=True)
                failed = True
                continue
            for fields, vector in rows:
                index.append(json.dumps({"row": len(index), "source": str(file), **fields}) + "\n")
                vectors.append(vector)
    buffer = io.BytesIO()
    np.save(buffer, np.array(vectors, np.float32).reshape(len(vectors), 2 * inspector.embedder.depth))
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, buffer.getvalue())
    write_atomically(out.with_suffix(".index.jsonl"), "".join(index).encode())
    typer.echo(f"Wrote {len(vectors)} vectors to {out}, and their index to {out.with_suffix('.index.jsonl')}")
    if failed:
        raise typer.Exit(1)
