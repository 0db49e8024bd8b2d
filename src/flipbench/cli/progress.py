"""Live progress on standard error: a bar on a terminal, and a line now and then anywhere else."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from flipbench.core import units
from flipbench.core.state.records import Progress
from flipbench.core.text import printable
from flipbench.results.report.wording import counted

_LINE_EVERY_SECONDS = 5


def time_left(progress: Progress, now: float) -> str:
    least, most = (max(seconds - max(now - progress.updated_at, 0), 0) for seconds in progress.seconds_left)
    if not most:
        return ""
    low, high = units.format_duration(least), units.format_duration(most)
    return f"about {high} left" if low == high else f"{low} to {high} left"


@contextlib.contextmanager
def live_progress() -> Iterator[Callable[[Progress], None]]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich import progress as bars
    from rich.console import Console
    from rich.table import Column

    columns = (
        bars.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=34)),
        bars.BarColumn(bar_width=16),
        bars.TextColumn("{task.fields[left]}", markup=False),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("Starting", total=1, left="")

        announce = _Provisional(lambda text: bar.console.print(text, markup=False, highlight=False))

        def show(progress: Progress) -> None:
            announce(progress)
            bar.update(
                task,
                description=printable(progress.activity),
                completed=progress.trials_done,
                total=max(progress.trials_done + progress.trials_left[1], 1),
                left=time_left(progress, time.time()),
                refresh=True,
            )

        yield show


class _Provisional:
    """Prints the provisional verdicts once, as the long trials start."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write, self._shown = write, False

    def __call__(self, progress: Progress) -> None:
        if progress.provisional and not self._shown:
            self._shown = True
            lines = (f"  {printable(line)}" for line in progress.provisional)
            self._write("\n".join(["Provisional, until long trials have checked that it lasts:", *lines]))


def _print_line(text: str) -> None:
    # The terminal may have gone; the study must still be cleaned up.
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


class _Lines:
    def __init__(self) -> None:
        self._activity, self._printed_at = "", -float("inf")
        self._announce = _Provisional(_print_line)

    def __call__(self, progress: Progress) -> None:
        self._announce(progress)
        if progress.activity != self._activity and time.monotonic() - self._printed_at >= _LINE_EVERY_SECONDS:
            self._activity, self._printed_at = progress.activity, time.monotonic()
            parts = (
                printable(progress.activity),
                f"{counted(progress.trials_done, 'trial')} done",
                time_left(progress, time.time()),
            )
            _print_line(", ".join(part for part in parts if part))
