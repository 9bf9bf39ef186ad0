"""Reads labels from folder names, and refuses to guess when a name could mean either."""

import re
from collections.abc import Sequence
from pathlib import Path

from tilewatch.dataset.images import find_images
from tilewatch.errors import DataError
from tilewatch.records.labels import DEFECTIVE_WORDS, GOOD_WORDS, plain_word
from tilewatch_training.samples import Sample

_MASK_FOLDERS = frozenset({"groundtruth", "mask", "masks"})
_SPLITS = ("train", "test")
_DEFECT_NAMES = frozenset(
    {"scratch", "scratches", "scratched", "dent", "dents", "dented", "burr", "burrs", "crack", "cracks"}
    | {"cracked", "broken", "damaged", "stain", "stains", "chipped"}
)
_UNSURE_WORDS = frozenset({"unsure", "unsorted", "undecided", "unlabelled", "unlabeled", "unknown"})
_SUSPECT_WORDS = DEFECTIVE_WORDS | _DEFECT_NAMES | _UNSURE_WORDS


def subfolder(folder: Path, name: str) -> Path | None:
    """The folder of this name, in any letter case."""
    found = [path for path in folder.iterdir() if plain_word(path.name) == name and path.is_dir()]
    if len(found) > 1:
        raise DataError(f"{found[0]} and {found[1]} are the same name. Merge them.")
    return found[0] if found else None


def labelled_by_folder(folder: Path) -> list[Sample]:
    """Every frame below a folder. Beside a good folder, any other name is a type of defect, as in MVTec."""
    found = [path for path in find_images(folder) if not _in_mask_folder(path.relative_to(folder))]
    stems = {path.with_suffix("") for path in found}
    beside = {
        frame: path
        for path in found
        if path.stem.lower().endswith("_mask") and (frame := path.parent / path.stem[:-5]) in stems
    }
    frames = sorted(set(found) - set(beside.values()))
    if not frames:
        raise DataError(f"{folder} holds no PNG, BMP, TIFF, JPEG or PGM images. Check the path.")

    places = sorted({path.parent.relative_to(folder).parts for path in frames})
    labels = {place: _label(folder, place, places) for place in places}
    masks = _ground_truth(folder)
    samples = []
    for path in frames:
        relative = path.relative_to(folder)
        defective, defect_type = labels[relative.parent.parts]
        mask = beside.get(path.with_suffix("")) or masks.get(_mask_key(relative))
        samples.append(
            Sample(path, relative.as_posix(), defective, defect_type, mask=mask if defective else None)
        )
    return samples


def _in_mask_folder(relative: Path) -> bool:
    return any(plain_word(name) in _MASK_FOLDERS for name in relative.parent.parts)


def _mentions(name: str, words: frozenset[str]) -> bool:
    return plain_word(name) in words or not words.isdisjoint(re.findall(r"[^\W\d_]+", name.casefold()))


def _label(
    folder: Path, place: tuple[str, ...], places: Sequence[tuple[str, ...]]
) -> tuple[bool, str | None]:
    """Whether the frames in one subfolder are defective, and with what."""
    where = folder.joinpath(*place)
    names = _enclosing_labels(folder) + place
    good = [name for name in names if plain_word(name) in GOOD_WORDS]
    if good:
        if suspect := next((name for name in names if _mentions(name, _SUSPECT_WORDS)), None):
            raise DataError(f"{where} is named both `{good[0]}` and `{suspect}`. Move or rename one of them.")
        return False, None
    for depth, name in enumerate(names):
        if plain_word(name) in DEFECTIVE_WORDS:
            return True, names[depth + 1].lower() if depth + 1 < len(names) else None
    own = folder.resolve()
    if places == [()]:
        if own.parent.name.lower() in _SPLITS or plain_word(own.name) in _DEFECT_NAMES:
            return True, own.name.lower()
        if own.name.lower() != "test" and not _mentions(own.name, DEFECTIVE_WORDS | _UNSURE_WORDS):
            return False, None
    for depth, name in enumerate(place):
        siblings = (other[depth] for other in places if len(other) > depth and other[:depth] == place[:depth])
        beside_good = any(plain_word(sibling) in GOOD_WORDS for sibling in siblings)
        expected = beside_good or own.name.lower() == "test" or _mentions(name, _DEFECT_NAMES)
        if expected and not _mentions(name, GOOD_WORDS | _UNSURE_WORDS):
            return True, name.lower()
    raise DataError(
        f"Cannot tell whether the frames in {where} are good or defective. Put good ones in a folder named "
        "`good` or `OK`, and defective ones in `NG` or in a folder beside `good` named after the defect."
    )


def _enclosing_labels(folder: Path) -> tuple[str, ...]:
    """The folder's own name, with its parent's, where one of them is a label."""
    own = folder.resolve()
    if plain_word(own.parent.name) in DEFECTIVE_WORDS:
        return own.parent.name, own.name
    return (own.name,) if plain_word(own.name) in GOOD_WORDS | DEFECTIVE_WORDS else ()


def _mask_key(relative: Path) -> str:
    return (relative.parent / relative.stem).as_posix().lower().removesuffix("_mask")


def _ground_truth(folder: Path) -> dict[str, Path]:
    """Masks from ground_truth/, which lies in the folder or, for train/ and test/, beside it."""
    split = folder.resolve().name.lower()
    root = folder.resolve().parent if split in _SPLITS else folder
    source = subfolder(root, "groundtruth") or subfolder(root, "masks")
    if source is None:
        return {}
    masks = {_mask_key(path.relative_to(source)): path for path in find_images(source)}
    if split == "train" and (test := subfolder(root, "test")):
        # MVTec numbers each folder from 000, so a mask whose name a test frame shares belongs to that frame.
        for path in find_images(test):
            masks.pop(_mask_key(path.relative_to(test)), None)
    return masks | {key.removeprefix(f"{split}/"): path for key, path in masks.items()}
