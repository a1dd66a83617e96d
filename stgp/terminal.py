"""Progress: a live line on a terminal or in a notebook, and occasional plain lines elsewhere."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias

from stgp.drawing.markup import printable

Update: TypeAlias = Callable[[float | None, str], None]
"""Takes the share that is done, if that is known, and a line of text."""

_SECONDS_BETWEEN_LINES = 1.0
_SECONDS_BETWEEN_UPDATES = 0.2
_BAR_WIDTH = 20


def note(text: str) -> None:
    """Print a message on standard error, with its control characters escaped."""
    print(printable(text), file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress() -> Iterator[Update]:
    """A context that shows progress, and gives the function that updates it."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):  # A notebook has one, and IPython in a terminal does not.
        yield _NotebookLine().update
        return
    if not sys.stderr.isatty():
        yield _LogLines().update
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
    from rich.table import Column

    text = TextColumn(
        "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
    )
    columns = BarColumn(bar_width=_BAR_WIDTH), TimeElapsedColumn(), text
    with Progress(
        *columns, console=Console(stderr=True), transient=True, expand=True, redirect_stdout=False
    ) as display:
        task = display.add_task("starting", total=None)

        def update(share: float | None, line: str) -> None:
            total = None if share is None else 1.0
            display.update(task, completed=share, total=total, description=printable(line))

        yield update


class _LogLines:
    """Progress for a log file: a plain line now and then."""

    def __init__(self) -> None:
        self._due = 0.0
        self._count = 0

    def update(self, share: float | None, line: str) -> None:
        if (now := time.monotonic()) >= self._due or share == 1:
            # The gaps widen, so that a run of days leaves a log of modest length.
            self._count += 1
            self._due = now + _SECONDS_BETWEEN_LINES * (1 + self._count // 10)
            note(line)


class _NotebookLine:
    """Progress for a notebook: one line of output, which each update replaces."""

    def __init__(self) -> None:
        self._due = 0.0
        display = sys.modules["IPython"].display.display
        self._output = display({"text/plain": "starting"}, raw=True, display_id=True)

    def update(self, share: float | None, line: str) -> None:
        if (now := time.monotonic()) >= self._due or share == 1:
            self._due = now + _SECONDS_BETWEEN_UPDATES
            bar = "" if share is None else f"[{'#' * int(_BAR_WIDTH * share):{_BAR_WIDTH}}] "
            self._output.update({"text/plain": bar + printable(line)}, raw=True)
