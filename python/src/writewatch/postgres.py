"""Marks the writes that go through psycopg 3, and through SQLAlchemy on top of it."""

import asyncio
import re
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.sql import Composable

from ._context import current_marker, marker_sql

Connection = TypeVar("Connection", psycopg.Connection[Any], psycopg.AsyncConnection[Any])
Engine = TypeVar("Engine")

# Others are left alone: SET TRANSACTION must come before any query, and VACUUM must run by itself.
_MAY_WRITE = re.compile(
    r"(?:\s|\(|--[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)*"
    r"(?:insert|update|delete|merge|truncate|copy|with|select|execute|call|do)\b",
    re.IGNORECASE,
)

# Connections whose open transaction may hold a marker, which other people's writes must not inherit.
_marked: WeakSet[psycopg.BaseConnection[Any]] = WeakSet()
# Threads or tasks may share a connection, and nothing may come between a marker and its statement.
_thread_locks: WeakKeyDictionary[object, threading.Lock] = WeakKeyDictionary()
_task_locks: WeakKeyDictionary[object, asyncio.Lock] = WeakKeyDictionary()


def mark_writes(connection: Connection) -> Connection:
    """Makes a connection mark the writes of tool calls, and returns it."""
    if isinstance(connection, psycopg.AsyncConnection):
        connection.cursor_factory = AsyncMarkingCursor
    else:
        connection.cursor_factory = MarkingCursor
    return connection


def mark_engine(engine: Engine) -> Engine:
    """Does the same for a SQLAlchemy engine, sync or async, and returns it."""
    from sqlalchemy import event

    plain: Any = getattr(engine, "sync_engine", engine)
    if plain.dialect.driver != "psycopg":
        raise ValueError(
            f"the engine's driver is {plain.dialect.driver}. Use postgresql+psycopg://, "
            "or run writewatch.marker_sql() first in each transaction"
        )
    event.listen(plain, "checkout", lambda _adapter, record, _proxy: mark_writes(record.driver_connection))
    return engine


def _needs_marker(connection: psycopg.BaseConnection[Any], query: Any) -> bool:
    if connection.info.transaction_status == TransactionStatus.IDLE:
        _marked.discard(connection)
    if not current_marker() and connection not in _marked:
        return False
    if isinstance(query, Composable):
        query = query.as_string(connection)
    text = query.decode("latin-1") if isinstance(query, bytes) else query
    if isinstance(text, str) and not _MAY_WRITE.match(text):
        return False
    _marked.add(connection)
    return True


def _commits_at_once(connection: psycopg.BaseConnection[Any]) -> bool:
    return connection.autocommit and connection.info.transaction_status == TransactionStatus.IDLE


class MarkingCursor(psycopg.Cursor[Any]):
    def execute(self, query: Any, *args: Any, **kwargs: Any) -> Any:
        with self._marking(query):
            return super().execute(query, *args, **kwargs)

    def executemany(self, query: Any, *args: Any, **kwargs: Any) -> None:
        with self._marking(query):
            super().executemany(query, *args, **kwargs)

    @contextmanager
    def copy(self, statement: Any, *args: Any, **kwargs: Any) -> Iterator[psycopg.Copy]:
        with self._marking(statement), super().copy(statement, *args, **kwargs) as copy:
            yield copy

    @contextmanager
    def _marking(self, query: Any) -> Iterator[None]:
        with _thread_locks.setdefault(self.connection, threading.Lock()), ExitStack() as stack:
            if _needs_marker(self.connection, query):
                if _commits_at_once(self.connection):
                    stack.enter_context(self.connection.transaction())
                psycopg.Cursor(self.connection).execute(marker_sql().encode(), prepare=False)
            yield


class AsyncMarkingCursor(psycopg.AsyncCursor[Any]):
    async def execute(self, query: Any, *args: Any, **kwargs: Any) -> Any:
        async with self._marking(query):
            return await super().execute(query, *args, **kwargs)

    async def executemany(self, query: Any, *args: Any, **kwargs: Any) -> None:
        async with self._marking(query):
            await super().executemany(query, *args, **kwargs)

    @asynccontextmanager
    async def copy(self, statement: Any, *args: Any, **kwargs: Any) -> AsyncIterator[psycopg.AsyncCopy]:
        async with self._marking(statement), super().copy(statement, *args, **kwargs) as copy:
            yield copy

    @asynccontextmanager
    async def _marking(self, query: Any) -> AsyncIterator[None]:
        async with _task_locks.setdefault(self.connection, asyncio.Lock()), AsyncExitStack() as stack:
            if _needs_marker(self.connection, query):
                if _commits_at_once(self.connection):
                    await stack.enter_async_context(self.connection.transaction())
                await psycopg.AsyncCursor(self.connection).execute(marker_sql().encode(), prepare=False)
            yield
