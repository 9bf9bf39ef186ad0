"""The history as CSV."""

import csv
import io
import time
from collections.abc import Iterable, Iterator

from tilewatch.dataset.manifest import never_a_formula
from tilewatch.records.parts import PartResult
from tilewatch.records.review import Search
from tilewatch.web.backend import Backend

_HEADINGS = (
    "seq",
    "time",
    "part",
    "n",
    "verdict",
    "reason",
    "score",
    "defects",
    "product",
    "model",
    "total_ms",
)
_PAGE = 200
# An export shares the interpreter with inspection, so it works for only a fraction of the time.
_REST_S = 0.01


def history_csv(backend: Backend, search: Search) -> Iterator[bytes]:
    """Every match, a page at a time, so that memory stays flat."""
    # Without the byte-order mark, Excel reads accents in a legacy encoding.
    yield _lines([_HEADINGS]).encode("utf-8-sig")
    search = search.model_copy(update={"limit": _PAGE})
    while results := backend.search(search):
        yield _lines(map(_cells, results)).encode(errors="replace")
        search = search.model_copy(update={"after": results[-1].seq})
        time.sleep(_REST_S)


def _cells(result: PartResult) -> list[object]:
    overall = result.overall
    cells = result.to_record() | {
        "defects": len(overall.defects),
        "model": overall.model.name if overall.model else None,
        "total_ms": overall.timings_ms.get("total"),
    }
    return [never_a_formula(cell) if isinstance(cell := cells[name], str) else cell for name in _HEADINGS]


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    # Quoted, so that a spreadsheet which splits at semicolons cannot start a new cell inside a part id.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
