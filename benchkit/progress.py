"""Messages and progress bars, all on standard error."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")
Result = TypeVar("Result")

# Markup is off because case and model names are the user's text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print("".join(sign if sign.isprintable() or sign == "\n" else " " for sign in message))


def bars() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        speed_estimate_period=300,
        refresh_per_second=2,
    )


def usable_cores() -> int:
    """The cores that this process may use, which under a scheduler are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
    """`map` on all cores with a progress bar, holding only a few results at a time.

    Threads suffice: decompression, numpy, ITK and the k-d tree all release the interpreter lock.
    """
    cores = usable_cores()
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(cores) as pool, bars() as progress:
        task = progress.add_task(title, total=len(items))
        for count, item in enumerate(items, 1):
            running.append(pool.submit(work, item))
            while running and (len(running) > 2 * cores or count == len(items)):
                yield running.popleft().result()
                progress.advance(task)
