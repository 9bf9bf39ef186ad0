"""Tables and progress bars in which users' text stays text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is aligned left, and the figures right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for number, heading in enumerate(headings):
        table.add_column(Text(heading), justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(table)


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields a function to call after each step. The bar shows only on a terminal."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(escape(label), total=total)
        yield lambda: progress.advance(task)
