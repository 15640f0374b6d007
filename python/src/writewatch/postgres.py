"""Marks the writes that go through psycopg 3."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row
from psycopg.sql import Composable

from ._hold import Hold
from ._marking import Marking, Prelude, Status, aplay, play

Connection = TypeVar("Connection", psycopg.Connection[Any], psycopg.AsyncConnection[Any])
Engine = TypeVar("Engine")

_STATUS: dict[int, Status] = {
    TransactionStatus.IDLE: "idle",
    # A pipeline is waiting for answers.
    TransactionStatus.ACTIVE: "idle",
    TransactionStatus.INTRANS: "open",
    TransactionStatus.INERROR: "failed",
}


@dataclass
class _Watched(Marking):
    # Threads or tasks may share a connection, and nothing may come between a marker and its statement.
    thread_lock: threading.Lock = field(default_factory=threading.Lock)
    task_lock: asyncio.Lock = field(default_factory=asyncio.Lock)


_watched: WeakKeyDictionary[psycopg.BaseConnection[Any], _Watched] = WeakKeyDictionary()
_execute = psycopg.Cursor.execute
_aexecute = psycopg.AsyncCursor.execute


def mark_writes(connection: Connection) -> Connection:
    """Makes a connection mark the writes of tool calls, whichever cursor they go through, and returns it."""
    _wrap_cursor_classes()
    _watched.setdefault(connection, _Watched())
    return connection


def mark_engine(engine: Engine) -> Engine:
    """The same as `writewatch.sqlalchemy.mark_engine`."""
    from . import sqlalchemy

    return sqlalchemy.mark_engine(engine)


def _prelude(cursor: Any, query: Any, state: _Watched) -> Prelude:
    connection = cursor.connection
    status = connection.pgconn.transaction_status
    if not cursor.closed and status in _STATUS:
        yield from state.prelude(
            lambda: _text_of(query, cursor),
            _STATUS[status],
            autocommit=connection.autocommit,
            pipelined=bool(connection.pgconn.pipeline_status),
            server_cursor=hasattr(cursor, "withhold"),
        )


def _text_of(query: Any, cursor: Any) -> str:
    """Empty for what is no query: psycopg is about to say so."""
    try:
        if isinstance(query, Composable):
            query = query.as_bytes(cursor)
        if isinstance(query, bytes):
            return query.decode("latin-1")
        return query if isinstance(query, str) else " ".join(query.strings)  # A template string.
    except Exception:
        return ""


def _answer(cursor: Any) -> bytes | None:
    """As the server sent it, since the connection's loaders are the application's. A pipeline has none yet."""
    while cursor.pgresult and cursor.nextset():
        pass
    value = cursor.pgresult.get_value(0, 0) if cursor.pgresult and cursor.pgresult.ntuples else None
    return None if value is None else bytes(value)


def _take_commit(connection: psycopg.BaseConnection[Any], state: _Watched) -> bool:
    return state.take_commit() and _STATUS.get(connection.pgconn.transaction_status) in ("open", "failed")


def _state_of(connection: Any) -> _Watched | None:
    """None where nothing is to be marked. A gated call marks its whole transaction itself."""
    lock = connection.lock
    return None if isinstance(lock, Hold) and lock.is_mine() else _watched.get(connection)


@contextmanager
def _marking(cursor: Any, query: Any) -> Iterator[None]:
    if not (state := _state_of(cursor.connection)):
        yield
        return
    if isinstance(hold := cursor.connection.lock, Hold):
        with hold:
            pass  # Unlike the lock below, this wait has an end.

    def run(sql: str) -> bool:
        own = psycopg.Cursor(cursor.connection, row_factory=tuple_row)
        return _answer(_execute(own, sql.encode(), prepare=False)) is not None

    with state.thread_lock:
        try:
            play(_prelude(cursor, query, state), run)
            yield
        finally:
            if _take_commit(cursor.connection, state):
                run("COMMIT")


@asynccontextmanager
async def _amarking(cursor: Any, query: Any) -> AsyncIterator[None]:
    if not (state := _state_of(cursor.connection)):
        yield
        return
    if isinstance(hold := cursor.connection.lock, Hold):
        async with hold:
            pass

    async def run(sql: str) -> bool:
        own = psycopg.AsyncCursor(cursor.connection, row_factory=tuple_row)
        return _answer(await _aexecute(own, sql.encode(), prepare=False)) is not None

    async with state.task_lock:
        try:
            await aplay(_prelude(cursor, query, state), run)
            yield
        finally:
            if _take_commit(cursor.connection, state):
                await run("COMMIT")


def _wrapped(method: Any) -> Any:
    def call(self: Any, query: Any, *args: Any, **kwargs: Any) -> Any:
        with _marking(self, query):
            return method(self, query, *args, **kwargs)

    def stream(self: Any, query: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        with _marking(self, query):
            yield from method(self, query, *args, **kwargs)

    @contextmanager
    def copy(self: Any, statement: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        with _marking(self, statement), method(self, statement, *args, **kwargs) as opened:
            yield opened

    return {"stream": stream, "copy": copy}.get(method.__name__, call)


def _awrapped(method: Any) -> Any:
    async def call(self: Any, query: Any, *args: Any, **kwargs: Any) -> Any:
        async with _amarking(self, query):
            return await method(self, query, *args, **kwargs)

    async def stream(self: Any, query: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with _amarking(self, query), aclosing(method(self, query, *args, **kwargs)) as rows:
            async for row in rows:
                yield row

    @asynccontextmanager
    async def copy(self: Any, statement: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with _amarking(self, statement), method(self, statement, *args, **kwargs) as opened:
            yield opened

    return {"stream": stream, "copy": copy}.get(method.__name__, call)


_wrapping = threading.Lock()
_wrappers: set[object] = set()


def _wrap_cursor_classes() -> None:
    """Not a cursor factory: that would replace the application's, and miss a `ClientCursor(connection)`."""
    every = ("execute", "executemany", "stream", "copy")
    with _wrapping:
        if _wrappers:
            return
        for cursor_class, names, wrap in (
            (psycopg.Cursor, every, _wrapped),
            (psycopg.AsyncCursor, every, _awrapped),
            (psycopg.ServerCursor, ("execute",), _wrapped),
            (psycopg.AsyncServerCursor, ("execute",), _awrapped),
        ):
            for name in names:
                method = getattr(cursor_class, name)
                _wrappers.add(wrapper := wraps(method)(wrap(method)))
                setattr(cursor_class, name, wrapper)


class MarkingCursor(psycopg.Cursor[Any]):
    """As a `cursor_factory`, it calls `mark_writes` on its connection."""

    def execute(self, query: Any, *args: Any, **kwargs: Any) -> Any:
        mark_writes(self.connection)
        return super().execute(query, *args, **kwargs)

    def executemany(self, query: Any, *args: Any, **kwargs: Any) -> None:
        mark_writes(self.connection)
        super().executemany(query, *args, **kwargs)

    def copy(self, statement: Any, *args: Any, **kwargs: Any) -> Any:
        mark_writes(self.connection)
        return super().copy(statement, *args, **kwargs)


class AsyncMarkingCursor(psycopg.AsyncCursor[Any]):
    """The same for an async connection."""

    async def execute(self, query: Any, *args: Any, **kwargs: Any) -> Any:
        mark_writes(self.connection)
        return await super().execute(query, *args, **kwargs)

    async def executemany(self, query: Any, *args: Any, **kwargs: Any) -> None:
        mark_writes(self.connection)
        await super().executemany(query, *args, **kwargs)

    @asynccontextmanager
    async def copy(self, statement: Any, *args: Any, **kwargs: Any) -> AsyncIterator[psycopg.AsyncCopy]:
        mark_writes(self.connection)
        async with super().copy(statement, *args, **kwargs) as opened:
            yield opened
