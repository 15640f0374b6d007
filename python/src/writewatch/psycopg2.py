"""Marks the writes that go through psycopg2, whose classes are written in C and cannot be wrapped."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

from psycopg2 import extensions
from psycopg2.sql import Composable

from . import _statements
from ._marking import Marking, Status, miss_marker, play, refuse_if_gated

_STATUS: dict[int, Status] = {
    extensions.TRANSACTION_STATUS_IDLE: "idle",
    extensions.TRANSACTION_STATUS_INTRANS: "open",
    extensions.TRANSACTION_STATUS_INERROR: "failed",
}


class MarkingConnection(extensions.connection):
    """As `connection_factory`, it marks the writes of tool calls, whichever cursor class they go through."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._marking = Marking()
        # Threads may share a connection, and nothing may come between a marker and its statement.
        self._marking_lock = threading.RLock()
        self._in_block = False

    def __enter__(self) -> Any:
        entered = super().__enter__()
        # Here psycopg2 begins a transaction even under autocommit.
        self._in_block = True
        return entered

    def __exit__(self, *error: Any) -> Any:
        self._in_block = False
        return super().__exit__(*error)

    def cursor(self, name: Any = None, cursor_factory: Any = None, *args: Any, **kwargs: Any) -> Any:
        factory = cursor_factory or self.cursor_factory or extensions.cursor
        return super().cursor(name, _marking_class(factory) if isinstance(factory, type) else factory, *args, **kwargs)

    def commit(self) -> None:
        with self._marking_lock:
            super().commit()

    def rollback(self) -> None:
        with self._marking_lock:
            super().rollback()


class _MarkingCursor(extensions.cursor):
    def execute(self, query: Any, vars: Any = None) -> Any:
        with _marked(self, query):
            return super().execute(query, vars)

    def executemany(self, query: Any, vars_list: Any) -> Any:
        if not self.connection.autocommit:
            with _marked(self, query):
                return super().executemany(query, vars_list)

        def each_in_its_transaction() -> Generator[Any, None, None]:
            for row in vars_list:
                with _marked(self, query):
                    yield row

        with closing(each_in_its_transaction()) as rows:
            return super().executemany(query, rows)

    def callproc(self, procname: Any, *args: Any, **kwargs: Any) -> Any:
        with _marked(self, "EXECUTE any_function"):
            return super().callproc(procname, *args, **kwargs)

    def copy_from(self, *args: Any, **kwargs: Any) -> Any:
        with _marked(self, "COPY any_table FROM STDIN"):
            return super().copy_from(*args, **kwargs)

    def copy_expert(self, sql: Any, *args: Any, **kwargs: Any) -> Any:
        with _marked(self, sql):
            return super().copy_expert(sql, *args, **kwargs)


@cache
def _marking_class(factory: type) -> type:
    """Ours comes last, so that it sees the query as the application's class finally sends it."""
    if factory is extensions.cursor:
        return _MarkingCursor
    if issubclass(factory, _MarkingCursor) or not issubclass(factory, extensions.cursor):
        return factory
    return type(factory.__name__, (factory, _MarkingCursor), {"__module__": factory.__module__})


@contextmanager
def _marked(cursor: Any, query: Any) -> Iterator[None]:
    refuse_if_gated("psycopg2", lambda: _text_of(query, cursor))
    connection = cursor.connection
    if connection.async_ and _statements.read(_text_of(query, cursor)).writes:
        miss_marker()
    if connection.async_ or cursor.closed:
        yield
        return

    def run(sql: str) -> bool:
        with extensions.cursor(connection) as own:
            own.execute(sql)
            return bool(own.rowcount > 0)

    marking: Marking = connection._marking
    with connection._marking_lock:
        # Inside another statement's marking, as when a COPY's file runs a query, the commit is that one's.
        outer = marking.take_commit()
        try:
            if status := _STATUS.get(connection.get_transaction_status()):
                prelude = marking.prelude(
                    lambda: _text_of(query, cursor),
                    status,
                    autocommit=connection.autocommit and not connection._in_block,
                    server_cursor=cursor.name is not None,
                )
                play(prelude, run)
            yield
        finally:
            due, marking.must_commit = marking.must_commit, outer
            if due and _STATUS.get(connection.get_transaction_status()) in ("open", "failed"):
                run("COMMIT")


def _text_of(query: Any, cursor: Any) -> str:
    """Empty for what is no query: psycopg2 is about to say so."""
    try:
        if isinstance(query, Composable):
            query = query.as_string(cursor)
        return query if isinstance(query, str) else bytes.decode(query, "latin-1")
    except Exception:
        return ""
