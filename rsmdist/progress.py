"""Progress on stderr: bars with the time remaining, or plain lines where there is no terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from rsmdist.errors import for_terminal

LINE_EVERY = 30  # seconds
console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(for_terminal(message))


@contextmanager
def bar(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Gives a function that advances the bar."""
    title_column = TextColumn("{task.description}")
    columns = title_column, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    progress = Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
        speed_estimate_period=120,
    )
    task, done = progress.add_task(title, total=total), 0.0
    start = last = time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, last
        progress.advance(task, amount)
        done, now = done + amount, time.monotonic()
        if not console.is_terminal and 0 < done < total and now - last > LINE_EVERY:
            last = now
            left = (now - start) * (total / done - 1)
            say(f"{title}: {done / total:.0%}, about {left:.0f} s left")

    with progress if console.is_terminal else nullcontext():
        yield advance
    if (seconds := time.monotonic() - start) >= 1:
        say(f"{title}: {seconds:.0f} s")
