"""The CSV manifest that describes a data set, one row for each frame. People edit it in spreadsheets."""

import csv
import difflib
import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tilewatch.errors import DataError
from tilewatch.records.labels import DEFECTIVE_WORDS, GOOD_WORDS, plain_word
from tilewatch.support.files import write_atomically

MANIFEST_NAME = "manifest.csv"
MAX_BYTES = 100 * 2**20
FORMAT_VERSION = 1

_COLUMNS = ("file", "part", "label", "defect_type", "elevation", "azimuth", "level")
_OPTIONAL_COLUMNS = ("mask", "boxes", "split", "relabelled")
_HEADINGS = {name.replace("_", ""): name for name in (*_COLUMNS, *_OPTIONAL_COLUMNS, "format")} | {
    "filename": "file",
    "physicalpart": "part",
    "partid": "part",
    "type": "defect_type",
    "elevationdeg": "elevation",
    "azimuthdeg": "azimuth",
    "relabeled": "relabelled",
}
_MAX_TITLE_ROWS = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "'")
_YES_NO = {"": False, "no": False, "false": False, "0": False, "yes": True, "true": True, "1": True}

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Row:
    file: str
    """Relative to the manifest, with forward slashes. So is `mask`."""
    part: str
    defective: bool = False
    defect_type: str | None = None
    elevation: float | None = None
    azimuth: float | None = None
    level: float | None = None
    mask: str | None = None
    boxes: tuple[Box, ...] = ()
    """x, y, width and height in frame pixels."""
    split: str | None = None
    """`train`, `test`, or None for either."""
    relabelled: bool = False


def never_a_formula(text: str) -> str:
    """The text as a cell that no spreadsheet evaluates."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def find_manifest(folder: Path) -> Path | None:
    """A folder's manifest, in any letter case."""
    return next((path for path in sorted(folder.glob("*")) if path.name.lower() == MANIFEST_NAME), None)


def write_manifest(path: Path, rows: Iterable[Row]) -> None:
    """Replace the file in one step. Optional columns that no row uses are left out."""
    records = [_to_cells(row) for row in rows]
    columns = [*_COLUMNS, *(name for name in _OPTIONAL_COLUMNS if any(record[name] for record in records))]
    text = io.StringIO()
    writer = csv.DictWriter(text, [*columns, "format"], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(records)
    # Without the byte-order mark, Excel reads accents in a legacy encoding.
    write_atomically(path, text.getvalue().encode("utf-8-sig"))


def append_row(path: Path, row: Row) -> None:
    """Add a row in the file's own separator and column order, leaving all else in it as it is."""
    text = _read_text(path)
    _, delimiter, columns = _find_header(path, io.StringIO(text))
    cells = _to_cells(row)
    if lacking := [name for name, cell in cells.items() if cell and name not in (*columns, "format")]:
        raise DataError(f"{path} has no `{lacking[0]}` column for the new frames. Add it.")
    if delimiter == ";":
        # Spreadsheets that separate with semicolons take a decimal point for a date.
        cells |= {name: cells[name].replace(".", ",") for name in ("elevation", "azimuth", "level")}
    with path.open("a", encoding="utf-8", newline="") as file:
        file.write("" if text.endswith("\n") else "\r\n")
        csv.writer(file, delimiter=delimiter).writerow(cells.get(name or "", "") for name in columns)
        file.flush()
        os.fsync(file.fileno())


def _to_cells(row: Row) -> dict[str, str]:
    texts = {"file": row.file, "part": row.part, "defect_type": row.defect_type, "mask": row.mask}
    numbers = {"elevation": row.elevation, "azimuth": row.azimuth, "level": row.level}
    return {
        **{name: never_a_formula(text or "") for name, text in texts.items()},
        **{name: "" if number is None else f"{number:.10g}" for name, number in numbers.items()},
        "label": "defective" if row.defective else "good",
        "boxes": " | ".join(" ".join(map(str, box)) for box in row.boxes),
        "split": row.split or "",
        "relabelled": "yes" if row.relabelled else "",
        "format": str(FORMAT_VERSION),
    }


def read_manifest(path: Path) -> list[Row]:
    """Commas, semicolons or tabs, in any column order. Titles, empty rows and other columns are skipped."""
    rows: list[Row] = []
    lines: dict[str, int] = {}
    for line, cells in _records(path):
        try:
            row = _to_row(cells)
            if lines.setdefault(row.file, line) != line:
                raise ValueError(f"{row.file} is already on line {lines[row.file]}. Keep one of the two rows")
        except ValueError as error:
            raise DataError(f"{path}, line {line}: {error}.") from None
        rows.append(row)
    return rows


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(f"{path} is over the limit of {MAX_BYTES // 2**20} MB. Split the data set.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and the known cells of each row below the header."""
    lines = io.StringIO(_read_text(path)).readlines()
    header_line, delimiter, columns = _find_header(path, lines)
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for raw in reader:
            line, cells = header_line + reader.line_num, [cell.strip() for cell in raw]
            if any(cells[len(columns) :]):
                raise csv.Error(f"more cells than headings. Put quotes around text that holds {delimiter!r}")
            if any(cells) and [_column(cell) for cell in cells[: len(columns)]] != columns:
                yield line, {name: cell for name, cell in zip(columns, cells, strict=False) if name}
    except csv.Error as error:
        raise DataError(f"{path}, line {header_line + reader.line_num}: {error}. Mend that row.") from None


def _column(heading: str) -> str | None:
    return _HEADINGS.get(plain_word(re.sub(r"[(\[].*", "", heading)))


def _find_header(path: Path, lines: Iterable[str]) -> tuple[int, str, list[str | None]]:
    top = enumerate(itertools.islice(lines, _MAX_TITLE_ROWS), 1)
    for (number, line), delimiter in itertools.product(top, ",;\t|"):
        headings = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
        columns = [_column(heading) for heading in headings]
        if "file" not in columns or "label" not in columns:
            continue
        absent = [name for name in (*_COLUMNS, *_OPTIONAL_COLUMNS) if name not in columns]
        for heading, name in zip(headings, columns, strict=True):
            if name and columns.count(name) > 1:
                raise DataError(f"{path}, line {number}: two columns give the {name}. Rename or delete one.")
            if not name and (meant := difflib.get_close_matches(plain_word(heading), absent, 1, 0.75)):
                raise DataError(f"{path}, line {number}: is `{heading}` meant to be `{meant[0]}`? Rename it.")
        return number, delimiter, columns
    raise DataError(f"{path} has no header row with `file` and `label`. Start it with: {','.join(_COLUMNS)}")


def _to_row(cells: dict[str, str]) -> Row:
    def text(name: str) -> str:
        cell = cells.get(name, "")
        return cell[1:] if cell[:1] == "'" and cell[1:].lstrip().startswith(_FORMULA_STARTS) else cell

    if (_number(cells, "format") or 0) > FORMAT_VERSION:
        raise ValueError(f"format {cells['format']} is newer than this program reads. Upgrade tilewatch")
    if not text("file"):
        raise ValueError("the `file` cell is empty. Name the image, or delete the row")
    label, split = plain_word(text("label")), plain_word(text("split"))
    if label not in GOOD_WORDS | DEFECTIVE_WORDS:
        raise ValueError(f"the label {text('label')!r} is neither `good` nor `defective`. Use one of them")
    defect_type = (
        None if plain_word(text("defect_type")) in {"", "none", "n/a", *GOOD_WORDS} else text("defect_type")
    )
    if label in GOOD_WORDS and defect_type:
        raise ValueError(
            f"a good frame has the defect type {defect_type!r}. Change the label, or clear the type"
        )
    if split not in ("", "train", "test"):
        raise ValueError(f"the split {text('split')!r} is unknown. Use `train` or `test`, or leave it empty")
    if plain_word(text("relabelled")) not in _YES_NO:
        raise ValueError(f"`relabelled` is {text('relabelled')!r}. Use `yes` or `no`")
    file, azimuth = text("file").replace("\\", "/"), _number(cells, "azimuth")
    return Row(
        file=file,
        part=text("part") or file,
        defective=label in DEFECTIVE_WORDS,
        defect_type=defect_type,
        elevation=_number(cells, "elevation"),
        azimuth=None if azimuth is None else azimuth % 360,
        level=_number(cells, "level"),
        mask=text("mask").replace("\\", "/") or None,
        boxes=_boxes(text("boxes")),
        split=split or None,
        relabelled=_YES_NO[plain_word(text("relabelled"))],
    )


def _number(cells: dict[str, str], name: str) -> float | None:
    """A number with a decimal point or comma, and perhaps ° or %."""
    cell = cells.get(name, "")
    if not cell:
        return None
    match = re.fullmatch(
        r"([+-]?(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d\d?)?)\s*(°|deg|%)?", cell.replace("−", "-")
    )
    if not match or re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", match[1]):
        raise ValueError(f"the {name} {cell!r} is not a plain number. Write it like 45 or 0.7")
    return float(match[1].replace(",", ".")) / (100 if match[2] == "%" else 1)


def _boxes(cell: str) -> tuple[Box, ...]:
    boxes = []
    for text in filter(str.strip, cell.split("|")):
        match = re.fullmatch(r"\s*(\d+)[\s,]+(\d+)[\s,]+([1-9]\d*)[\s,]+([1-9]\d*)\s*", text)
        if not match:
            raise ValueError(f"{text.strip()!r} is not a box. Write `x y width height`, with | between boxes")
        boxes.append((int(match[1]), int(match[2]), int(match[3]), int(match[4])))
    return tuple(boxes)
