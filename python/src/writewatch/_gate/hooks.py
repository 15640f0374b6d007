"""Wraps psycopg's classes, so that no connection gets past a gated call. Outside one, they act as before."""

import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any

import psycopg

from .._awaiting import enter_sync, resolved, run_sync
from .._hold import current_session
from ..postgres import _wrap_cursor_classes
from . import pools, savepoints
from .session import Session
from .transaction import is_async

_installing = threading.Lock()
_installed: set[object] = set()


def install() -> None:
    # The gate goes outside the marking, which then leaves its connection alone.
    _wrap_cursor_classes()
    with _installing:
        if _installed:
            return
        for cursor_class in (psycopg.Cursor, psycopg.AsyncCursor):
            for name, gated in {"execute": _execute, "executemany": _execute, "copy": _copy}.items():
                _wrap(cursor_class, name, gated)
        _wrap(psycopg.Cursor, "stream", _stream)
        _wrap(psycopg.AsyncCursor, "stream", _astream)
        for server_class in (psycopg.ServerCursor, psycopg.AsyncServerCursor):
            _wrap(server_class, "execute", _execute)
        for connection_class in (psycopg.Connection, psycopg.AsyncConnection):
            _wrap(connection_class, "transaction", _transaction)
            _wrap(connection_class, "pipeline", _pipeline)
            _wrap(connection_class, "close", _close)
            for name in ("commit", "rollback"):
                _wrap(connection_class, name, _end)
            for name in ("autocommit", "isolation_level", "read_only", "deferrable"):
                _wrap(connection_class, f"set_{name}", _set)
        pools.install()


def _wrap(kind: type, name: str, gated: Callable[..., Any]) -> None:
    method = getattr(kind, name)
    is_sync = not kind.__name__.startswith("Async")
    adapt: Any = {"copy": enter_sync, "transaction": enter_sync, "pipeline": enter_sync, "stream": iter}.get(
        name, run_sync
    )

    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        session = current_session.get()
        if not session or session.ungated or (pools.checking_out.get() and not session.runs_on(self.connection)):
            return method(self, *args, **kwargs)
        result = gated(session, method, self, *args, **kwargs)
        return adapt(result) if is_sync else result

    async def awaited(self: Any, *args: Any, **kwargs: Any) -> Any:
        return await call(self, *args, **kwargs)

    _installed.add(wrapper := wraps(method)(awaited if not is_sync and adapt is run_sync else call))
    setattr(kind, name, wrapper)


async def _execute(session: Session, method: Any, cursor: Any, query: Any, *args: Any, **kwargs: Any) -> Any:
    async with savepoints.statement(session, cursor, query) as sent:
        return await resolved(method(cursor, sent, *args, **kwargs))


def _stream(session: Session, method: Any, cursor: Any, query: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
    with enter_sync(savepoints.statement(session, cursor, query)) as sent:
        yield from method(cursor, sent, *args, **kwargs)


async def _astream(
    session: Session, method: Any, cursor: Any, query: Any, *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    async with savepoints.statement(session, cursor, query) as sent:
        async with aclosing(method(cursor, sent, *args, **kwargs)) as rows:
            async for row in rows:
                yield row


async def _enter(stack: AsyncExitStack, manager: Any) -> Any:
    return await stack.enter_async_context(manager) if hasattr(manager, "__aenter__") else stack.enter_context(manager)


@asynccontextmanager
async def _copy(
    session: Session, method: Any, cursor: Any, statement: Any, *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    async with savepoints.statement(session, cursor, statement) as sent, AsyncExitStack() as stack:
        yield await _enter(stack, method(cursor, sent, *args, **kwargs))


@asynccontextmanager
async def _transaction(
    session: Session, method: Any, connection: Any, savepoint_name: str | None = None, force_rollback: bool = False
) -> AsyncIterator[Any]:
    async with session.turn(connection):
        member = await session.admit(connection)
    block = partial(savepoints.block, session, member) if member else partial(method, connection)
    async with AsyncExitStack() as stack:
        yield await _enter(stack, block(savepoint_name, force_rollback))


@asynccontextmanager
async def _pipeline(session: Session, method: Any, connection: Any) -> AsyncIterator[Any]:
    """The gate needs each statement's outcome, so they go one by one. `executemany` has a real pipeline."""
    if session.is_over or session.is_sending(connection):
        async with AsyncExitStack() as stack:
            yield await _enter(stack, method(connection))
    else:
        yield SimpleNamespace(sync=lambda: resolved(None) if is_async(connection) else None)


async def _end(session: Session, method: Any, connection: Any) -> None:
    if not (member := session.members.get(connection)):
        await resolved(method(connection))
        return
    if member.blocks:
        raise psycopg.ProgrammingError(f"Explicit {method.__name__}() forbidden within a Transaction context.")
    if member.closed or connection.closed:
        raise psycopg.OperationalError("the connection is closed")
    async with session.turn(connection):
        await savepoints.end(session, member, commit=method.__name__ == "commit")
    if not session.runs_on(connection):
        # It may have come with a transaction that had only read.
        await resolved(method(connection))


async def _close(session: Session, method: Any, connection: Any) -> None:
    if member := session.members.get(connection):
        async with session.turn(connection):
            await savepoints.end(session, member, commit=False)
    returns_to_pool = getattr(getattr(connection, "_pool", None), "close_returns", False)
    if not member or returns_to_pool or not session.runs_on(connection):
        await resolved(method(connection))
    else:
        member.closed = True
        session.afterwards.append(lambda: method(connection))


async def _set(session: Session, method: Any, connection: Any, value: Any) -> None:
    """psycopg refuses these in a transaction, and the tool does not know of the gate's."""
    name = method.__name__.removeprefix("set")
    if not session.runs_on(connection) or session.members[connection].in_transaction:
        await resolved(method(connection, value))
        return
    convert: Any = psycopg.IsolationLevel if name == "_isolation_level" else bool
    setattr(connection, name, None if value is None and name != "_autocommit" else convert(value))
    connection._begin_statement = b""
