"""Lets one coroutine serve sync and async callers. With only sync parts beneath it, it never suspends."""

import asyncio
import inspect
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


async def resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    coroutine.close()
    raise TypeError("a sync tool cannot wait for an async function")


@contextmanager
def enter_sync(manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
    value = run_sync(manager.__aenter__())
    try:
        yield value
    except BaseException as error:
        if not run_sync(manager.__aexit__(type(error), error, error.__traceback__)):
            raise
    else:
        run_sync(manager.__aexit__(None, None, None))


async def blocking(is_async: bool, function: Callable[..., T], *args: Any) -> T:
    return await asyncio.to_thread(function, *args) if is_async else function(*args)


async def sleep(is_async: bool, seconds: float) -> None:
    await resolved((asyncio.sleep if is_async else time.sleep)(seconds))
