"""Progress on stderr: bars with the time remaining, or plain lines where there is no terminal."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from rsmdist.errors import for_terminal

LINE_EVERY, NEWS_EVERY = 30, 3  # seconds
SURE_FROM = 0.02  # of the work, before which the time left would be a wild guess
console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(for_terminal(message))


@contextmanager
def bar(
    title: str,
    total: float,
    news: Callable[[], str] = str,
    most_left: Callable[[], float] = lambda: math.inf,
) -> Iterator[Callable[[float], None]]:
    """Gives a function that advances the bar. It ends within `most_left` seconds, and shows `news`."""
    columns = TextColumn(title), BarColumn(20), TextColumn("{task.description}", markup=False)
    progress = Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )
    task, done, told = progress.add_task("", total=total), 0.0, ""
    start = last = time.monotonic()
    first: tuple[float, float] | None = None  # time and work, once the workers have started

    def advance(amount: float) -> None:
        nonlocal done, last, told, first
        done, now = done + amount, time.monotonic()
        if not 0 < done < total:
            return
        since, before = first = first or (now, done)
        left, status = most_left(), f"{done / total:.0%}"
        if done - before > SURE_FROM * total or (done > before and now - since > 60):
            left = min(left, (now - since) * (total - done) / (done - before))
        status += f", about {_span(left)} left" if 0 < left < math.inf else ""
        status += f"; {latest}" if (latest := news()) else ""
        progress.update(task, completed=done, description=for_terminal(status))
        if not console.is_terminal and now - last > (LINE_EVERY if latest == told else NEWS_EVERY):
            last, told = now, latest
            say(f"{title}: {status}")

    with progress if console.is_terminal else nullcontext():
        yield advance
    if (seconds := time.monotonic() - start) >= 1:
        say(f"{title}: {seconds:.0f} s")


def _span(seconds: float) -> str:
    size, unit = (3600, "h") if seconds > 10_800 else (60, "min") if seconds > 180 else (1, "s")
    return f"{max(1, seconds / size):.0f} {unit}"
