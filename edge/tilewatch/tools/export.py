"""Writes the frames that operators have labelled as a data set."""

from pathlib import Path

from tilewatch.dataset.images import read_image, write_image
from tilewatch.dataset.manifest import MANIFEST_NAME, Row, write_manifest
from tilewatch.errors import ConfigError, DataError
from tilewatch.storage.recording import KeptFrame, Recording


def export_labelled(recording: Recording, out: Path, product: str | None) -> list[Row]:
    """Into a folder that is new or empty. The manifest is written last, so it marks a whole set."""
    if out.exists() and any(out.iterdir()):
        raise ConfigError(f"{out} is not empty. Name a new folder, so that nothing is overwritten.")
    frames = list(recording.frames(only_labelled=True))
    if not frames:
        raise DataError(f"No frame in {recording.folder} has a label. Label some on the operator page.")
    products = sorted({frame.result.product for frame in frames})
    product = product or (products[0] if len(products) == 1 else None)
    if product not in products:
        raise ConfigError(f"A data set is for one product. Choose with --product: {', '.join(products)}.")
    rows = [_write(frame, out) for frame in frames if frame.result.product == product]
    write_manifest(out / MANIFEST_NAME, rows)
    return rows


def _write(frame: KeptFrame, out: Path) -> Row:
    assert frame.label
    # Part ids and defect types are users' text, so they stay out of file names.
    file = f"{'defective' if frame.label.defective else 'good'}/{frame.path.stem}.png"
    write_image(out / file, read_image(frame.path))
    return Row(
        file=file,
        part=frame.result.part or file,
        defective=frame.label.defective,
        defect_type=frame.label.defect_type,
        boxes=frame.label.boxes,
        split="train",
        relabelled=True,
    )
