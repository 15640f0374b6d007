"""Keeps the gate's connection out of its pool until the call is over, and hands it to the call's next checkout."""

from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any

from .._awaiting import resolved, run_sync
from .._context import holding
from .._hold import current_session
from . import savepoints
from .session import Session

# A pool's own pings and set-up are not the tool's, and must not begin the transaction before it has chosen its level.
checking_out: ContextVar[bool] = ContextVar("writewatch.checking_out", default=False)


def install() -> None:
    with suppress(ImportError):
        import psycopg_pool

        _wrap_psycopg_pool(psycopg_pool.ConnectionPool, is_sync=True)
        _wrap_psycopg_pool(psycopg_pool.AsyncConnectionPool, is_sync=False)
    with suppress(ImportError):
        from sqlalchemy import pool

        _wrap_sqlalchemy_pools(pool)


def _park(session: Session, pool: object, item: object, put_back: Any) -> None:
    session.parked[pool] = item
    session.afterwards.append(lambda: put_back() if session.parked.pop(pool, None) else None)


def _wrap_psycopg_pool(kind: Any, is_sync: bool) -> None:
    getconn, putconn, start_workers = kind.getconn, kind.putconn, kind._start_workers

    def start(self: Any) -> None:
        # The tasks of a pool that a gated tool opens would inherit that call, and keep it for good.
        with holding(current_session, None):
            start_workers(self)

    async def get(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (session := current_session.get()) and self in session.parked:
            return session.parked.pop(self)
        with holding(checking_out, True):
            return await resolved(getconn(self, *args, **kwargs))

    async def put(self: Any, conn: Any) -> None:
        session = current_session.get()
        if session and (member := session.members.get(conn)):
            async with session.turn(conn):
                await savepoints.end(session, member, commit=False)
            if session.runs_on(conn):
                return _park(session, self, conn, lambda: putconn(self, conn))
        await resolved(putconn(self, conn))

    kind._start_workers = wraps(start_workers)(start)
    kind.getconn = wraps(getconn)((lambda *args, **kwargs: run_sync(get(*args, **kwargs))) if is_sync else get)
    kind.putconn = wraps(putconn)((lambda *args, **kwargs: run_sync(put(*args, **kwargs))) if is_sync else put)


def _wrap_sqlalchemy_pools(pools: Any) -> None:
    """Beneath SQLAlchemy's resets and events, which so run at each checkout and return as they always do."""
    from sqlalchemy.util import greenlet_spawn

    connect, return_record = pools.Pool.connect, pools.Pool._return_conn

    def checkout(self: Any) -> Any:
        with holding(checking_out, True):
            return connect(self)

    def put(self: Any, record: Any) -> None:
        session = current_session.get()
        if not (session and record.dbapi_connection and session.runs_on(record.driver_connection)):
            return_record(self, record)
        elif self._dialect.is_async:
            _park(session, self, record, lambda: greenlet_spawn(return_record, self, record))
        else:
            _park(session, self, record, lambda: return_record(self, record))

    def wrap_get(take: Any) -> Any:
        def get(self: Any) -> Any:
            session = current_session.get()
            return session.parked.pop(self) if session and self in session.parked else take(self)

        return wraps(take)(get)

    pools.Pool.connect, pools.Pool._return_conn = wraps(connect)(checkout), wraps(return_record)(put)
    for kind in (pools.QueuePool, pools.NullPool):
        kind._do_get = wrap_get(kind._do_get)
