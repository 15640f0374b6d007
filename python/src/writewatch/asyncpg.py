"""Marks the writes that go through asyncpg."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

import asyncpg
from asyncpg.prepared_stmt import PreparedStatement

from . import _statements
from ._marking import Marking, aplay, miss_marker, refuse_if_gated

_COPY = "COPY any_table FROM STDIN"


async def _send(connection: Any, query: object, send: Callable[[], Awaitable[Any]], may_retry: bool = False) -> Any:
    async def run(sql: str) -> bool:
        return bool(await asyncpg.Connection.execute(connection, sql) == "SELECT 1")

    if connection.is_closed() or not isinstance(query, str):
        return await send()
    refuse_if_gated("asyncpg", lambda: query)
    # Each statement has its own, so that one which finds the connection busy ends nobody else's transaction.
    marking = Marking(connection._holds_marker)
    try:
        status: Any = "open" if connection.is_in_transaction() else "idle"
        try:
            await aplay(marking.prelude(lambda: query, status, autocommit=True), run)
        except asyncpg.InterfaceError:
            marking.must_commit = False
            raise
        except asyncpg.InFailedSQLTransactionError:
            pass  # The statement itself is about to say so.
        connection._holds_marker = marking.holds_marker
        return await send()
    except asyncpg.InvalidCachedStatementError:
        # Outside a transaction, asyncpg prepares a statement again that a migration has outdated.
        if not (may_retry and marking.must_commit):
            raise
    finally:
        if marking.must_commit and not connection.is_closed():
            await run("COMMIT")
    return await _send(connection, query, send)


def _of_query(method: Any) -> Any:
    @wraps(method)
    async def marked(self: Any, *args: Any, **kwargs: Any) -> Any:
        query = args[0] if args else kwargs.get("query", kwargs.get("command"))
        return await _send(self, query, lambda: method(self, *args, **kwargs), may_retry=True)

    return marked


def _of_copy(method: Any) -> Any:
    @wraps(method)
    async def marked(self: Any, *args: Any, **kwargs: Any) -> Any:
        return await _send(self, _COPY, lambda: method(self, *args, **kwargs))

    return marked


def _of_prepared(method: Any) -> Any:
    @wraps(method)
    async def marked(self: Any, *args: Any, **kwargs: Any) -> Any:
        return await _send(self._connection, self.get_query(), lambda: method(self, *args, **kwargs))

    return marked


def _note_cursor(query: object) -> None:
    """A cursor runs its query piece by piece, whenever it is read."""
    if isinstance(query, str) and _statements.read(query).writes:
        refuse_if_gated("asyncpg", lambda: query)
        miss_marker()


class _MarkingStatement(PreparedStatement):
    __slots__ = ()

    def cursor(self, *args: Any, **kwargs: Any) -> Any:
        _note_cursor(self.get_query())
        return super().cursor(*args, **kwargs)


class MarkingConnection(asyncpg.Connection):
    """As `connection_class`, it marks the writes of tool calls."""

    _holds_marker = False

    async def prepare(self, *args: Any, **kwargs: Any) -> Any:
        statement = await super().prepare(*args, **kwargs)
        statement.__class__ = _MarkingStatement
        return statement

    def cursor(self, query: Any, *args: Any, **kwargs: Any) -> Any:
        _note_cursor(query)
        return super().cursor(query, *args, **kwargs)


_FETCHES = ("executemany", "fetch", "fetchmany", "fetchrow", "fetchval")
for _class, _names, _wrap in (
    (MarkingConnection, ("execute", "copy_from_query", *_FETCHES), _of_query),
    (MarkingConnection, ("copy_to_table", "copy_records_to_table"), _of_copy),
    (_MarkingStatement, _FETCHES, _of_prepared),
):
    for _name in _names:
        setattr(_class, _name, _wrap(getattr(_class, _name)))
