"""Run the pool's coroutines to their end, also where an event loop is running already."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
WIDENING_SECONDS = 0.5


def complete(work: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        has_loop = False
    else:
        has_loop = True
    if not has_loop:
        return asyncio.run(work)
    # A notebook's own loop is running in this thread, so ours needs another.
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with ThreadPoolExecutor(1) as thread:
        try:
            result = thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
    loop.close()
    return result


async def in_lanes(lane: Callable[[], Coroutine[Any, Any, None]], width: Callable[[], int]) -> None:
    """Run `width()` lanes side by side until all have ended, with more of them as that grows."""
    lanes: list[asyncio.Task[None]] = []
    try:
        while True:
            lanes += [asyncio.create_task(lane()) for _ in range(width() - len(lanes))]
            ended, running = await asyncio.wait(
                lanes, timeout=WIDENING_SECONDS, return_when=asyncio.FIRST_EXCEPTION
            )
            for task in ended:
                task.result()
            if not running:
                return
    finally:
        for task in lanes:
            task.cancel()
