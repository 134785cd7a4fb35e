"""Doing one thing to many files on all cores."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from benchkit.common.progress import bars

Item = TypeVar("Item")
Result = TypeVar("Result")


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
