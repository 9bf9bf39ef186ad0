"""Turns a data set into samples, whichever layout it has: a manifest, MVTec, OK/NG, or one plain folder."""

import logging
from pathlib import Path

from tilewatch.dataset.images import find_images
from tilewatch.dataset.imaging import load_imaging
from tilewatch.dataset.manifest import Row, find_manifest, read_manifest
from tilewatch.errors import DataError
from tilewatch_training.folders import labelled_by_folder, subfolder
from tilewatch_training.samples import Condition, Sample

log = logging.getLogger(__name__)


def training_samples(folder: Path, learn_defects: bool = False) -> list[Sample]:
    """What may be learned from: good frames, relabelled frames, and defective frames under `train/`.

    Other defective frames are kept for evaluation unless `learn_defects`. Frames marked `test` always are.
    """
    if manifest := _manifest_of(folder):
        rows = [
            row
            for row in read_manifest(manifest)
            if row.relabelled or (row.split != "test" and (learn_defects or not row.defective))
        ]
        samples = _manifest_samples(manifest, rows)
    elif train := subfolder(folder, "train"):
        samples = labelled_by_folder(train)
    elif subfolder(folder, "test"):
        raise DataError(f"{folder} has test/ but no train/. Put the good frames to learn in train/good/.")
    else:
        under_train = folder.resolve().name.lower() == "train"
        samples = [s for s in labelled_by_folder(folder) if learn_defects or under_train or not s.defective]
    if all(sample.defective for sample in samples) and not any(sample.relabelled for sample in samples):
        raise DataError(
            f"{folder} has no good frames to learn from: its manifest or its folder names mark them all as "
            "defective or for testing. Label the good ones `good`, or put them in a folder of that name."
        )
    return samples


def evaluation_samples(folder: Path) -> list[Sample]:
    """The labelled frames that are not set aside for training alone."""
    if manifest := _manifest_of(folder):
        rows = [
            row for row in read_manifest(manifest) if row.relabelled or row.defective or row.split != "train"
        ]
        if not rows:
            raise DataError(
                f"{manifest} has no frames to evaluate on. Set the `split` of some rows to `test`."
            )
        return _manifest_samples(manifest, rows)
    if test := subfolder(folder, "test"):
        return labelled_by_folder(test)
    if subfolder(folder, "train"):
        raise DataError(
            f"{folder} has train/ but no test/. Add frames in test/good/ and test/<defect type>/."
        )
    return labelled_by_folder(folder)


def matrix_samples(folder: Path) -> list[Sample]:
    """Every frame of a capture matrix, whatever its split, under a path that holds in any directory."""
    if not (manifest := _manifest_of(folder)):
        raise DataError(
            f"{folder} has no manifest.csv to give each frame's light. `capture --matrix` writes one."
        )
    return _manifest_samples(manifest.absolute(), read_manifest(manifest))


def _manifest_of(data: Path) -> Path | None:
    """The manifest of a data set, which may be named by its folder or by the CSV file itself."""
    if data.is_dir():
        return find_manifest(data)
    if data.suffix.lower() == ".csv":
        return data
    raise DataError(f"{data} is not a folder. Give the folder of a data set, or its CSV manifest.")


def _manifest_samples(manifest: Path, rows: list[Row]) -> list[Sample]:
    """Samples for rows of a manifest. Part ids and defect types that differ only in case are the same."""
    folder = manifest.parent
    missing = [
        name for row in rows for name in (row.file, row.mask) if name and not (folder / name).is_file()
    ]
    if missing:
        more = f" (and {len(missing) - 1} more)" if len(missing) > 1 else ""
        raise DataError(f"{manifest} lists {missing[0]}{more}, which is not there. Mend or delete its row.")
    _warn_of_unlisted(manifest)
    imaging = tuple(load_imaging(folder).items())
    return [
        Sample(
            path=folder / row.file,
            part=row.part.casefold(),
            defective=row.defective,
            defect_type=row.defect_type.lower() if row.defect_type else None,
            condition=Condition(row.elevation, row.azimuth, row.level),
            mask=folder / row.mask if row.mask and row.defective else None,
            boxes=row.boxes if row.defective else (),
            relabelled=row.relabelled,
            imaging=imaging,
        )
        for row in rows
    ]


def _warn_of_unlisted(manifest: Path) -> None:
    listed = {
        manifest.parent / name for row in read_manifest(manifest) for name in (row.file, row.mask) if name
    }
    if unlisted := [path for path in find_images(manifest.parent) if path not in listed]:
        log.warning(
            "%s does not list %d images, such as %s. They are left out.", manifest, len(unlisted), unlisted[0]
        )
