"""The one real transaction of a gated call. Its SQL is GATE_SQL of src/model/gate.ts."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.pq import DiagnosticField, TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg.rows import tuple_row
from psycopg.sql import quote

from .._awaiting import resolved
from .._hold import Hold
from ..postgres import _aexecute, _answer, _execute, _watched

_IMAGE_SQLSTATE = b"WW001"
_OPEN = (
    "SET LOCAL writewatch.gate = 'on'; DECLARE writewatch_guard CURSOR WITH HOLD FOR SELECT writewatch__gate.guard()"
)
_SETTLE = "SET CONSTRAINTS ALL IMMEDIATE; SELECT writewatch__gate.settle(true)"
_COMMIT = "SET LOCAL writewatch.gate_judged = '{:d}'; COMMIT; CLOSE writewatch_guard"
_LOOK_UP = "SET LOCAL statement_timeout = {:d}; SELECT writewatch__gate.look_up({}, true)"
_SWITCH_OFF = (
    "SET LOCAL writewatch.gate = 'off'; "
    "DO $$BEGIN EXECUTE 'CLOSE writewatch_guard'; EXCEPTION WHEN invalid_cursor_name THEN NULL; END$$"
)

# All before this savepoint is what the tool has committed.
_CHECKPOINT = "SAVEPOINT writewatch_committed"
_UNDO = "ROLLBACK TO writewatch_committed"
# The tool is owed the errors of deferred constraints at its own commit. Rolling the check back keeps them deferred.
_KEEP = (
    "SAVEPOINT writewatch_check; SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK TO writewatch_check; "
    f"RELEASE writewatch_committed; {_CHECKPOINT}"
)
# Not whether it has a transaction id, which a marker gives to one that has only read.
_HAS_WRITTEN = (
    "SELECT EXISTS (SELECT FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid() "
    "AND locktype = 'relation' AND mode <> 'AccessShareLock')"
)
_SETTINGS = (
    "SELECT ROW(current_user, pg_catalog.current_setting('search_path'), pg_catalog.current_setting('TimeZone'))"
)


def is_async(connection: object) -> bool:
    return isinstance(connection, psycopg.AsyncConnection)


def is_idle(connection: Any) -> bool:
    return bool(connection.pgconn.transaction_status == TransactionStatus.IDLE)


async def run(connection: Any, sql: str) -> str:
    """Sends one message, past every hook, and gives the first value of its last statement."""
    kind: Any = psycopg.AsyncCursor if is_async(connection) else psycopg.Cursor
    execute: Any = _aexecute if is_async(connection) else _execute
    encoding = connection.info.encoding
    cursor = await resolved(execute(kind(connection, row_factory=tuple_row), sql.encode(encoding), prepare=False))
    return (_answer(cursor) or b"").decode(encoding)


async def has_work_in_progress(connection: Any) -> bool:
    """A transaction that has only read, as one does after any SELECT without autocommit, has nothing to lose."""
    if connection.pgconn.pipeline_status or connection._num_transactions or connection._tpc:
        return True
    if is_idle(connection) or connection.closed:
        return False
    in_error = connection.pgconn.transaction_status == TransactionStatus.INERROR
    return in_error or await run(connection, _HAS_WRITTEN) == "t"


class Transaction:
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.images: list[str] = []
        self.isolation = ""
        self._settings = ""
        self._hold = Hold(connection)
        self._passed_on: Any = None
        self._is_ours = False

    @property
    def status(self) -> TransactionStatus:
        return TransactionStatus(self.connection.pgconn.transaction_status)

    async def run(self, sql: str) -> str:
        return await run(self.connection, sql)

    async def hold(self) -> None:
        marking = _watched.get(self.connection)
        await self._hold.take(marking and (marking.task_lock if is_async(self.connection) else marking.thread_lock))
        # In front of the application's handlers, some of which log each notice.
        self._passed_on = self.connection.pgconn.notice_handler
        self.connection.pgconn.notice_handler = self._notice

    async def open(self, isolation: str | None, marker: str) -> bool:
        """Gives whether its writes are marked."""
        self._is_ours = True
        begin = "BEGIN; " if self.connection.autocommit and is_idle(self.connection) else ""
        level = f"SET TRANSACTION ISOLATION LEVEL {isolation}; " if isolation else ""
        self.isolation = await self.run(f"{begin}{level}{_OPEN}; SHOW transaction_isolation")
        self._settings = await self.run(_SETTINGS)
        return await self.run(marker) != "none"

    async def start(self, claims: Sequence[str], once: str | None) -> bool:
        """False where one of `claims` is used up, or `once` is. They are used up by this transaction's commit."""
        tests = [f"writewatch__gate.claim({self._quote(token)})" for token in claims]
        if once and not claims:
            tests.append(f"NOT writewatch__gate.is_used({self._quote(once)})")
        is_new = not tests or await self.run(f"SELECT {' AND '.join(tests)}") == "t"
        await self.run(_CHECKPOINT)
        return is_new

    async def can_serve(self, other: Any) -> bool:
        """Whether a statement means the same here as on the other connection."""
        own = self.connection
        if is_async(other) != is_async(own) or other.info.get_parameters() != own.info.get_parameters():
            return False
        must_end = is_idle(other) and not other.autocommit
        settings = await run(other, _SETTINGS)
        if must_end:
            await run(other, "COMMIT")
        return settings == self._settings

    async def keep(self) -> None:
        try:
            await self.run(_KEEP)
        except psycopg.Error:
            await self.undo()
            raise

    async def undo(self) -> None:
        if not self.connection.closed:
            await self.run(_UNDO)

    async def settle(self) -> str:
        return await self.run(_SETTLE)

    async def look_up(self, requests: str, timeout: float) -> str | None:
        """None where that fails, which spoils nothing else."""
        await self.run("SAVEPOINT writewatch_lookup")
        try:
            return await self.run(_LOOK_UP.format(math.ceil(timeout * 1000), self._quote(requests)))
        except psycopg.Error:
            return None
        finally:
            await self.run("ROLLBACK TO writewatch_lookup")

    async def commit(self, count: int | None) -> None:
        """`count` is how many rows were judged. None commits unjudged, for shadow mode and tools that fail open."""
        try:
            await self.run(f"{_SWITCH_OFF}; COMMIT" if count is None else _COMMIT.format(count))
        except psycopg.OperationalError as error:
            if not self.connection.closed:
                raise
            message = "the connection was lost during COMMIT, so the write may have been made. Read the record"
            raise psycopg.errors.TransactionResolutionUnknown(message) from error

    async def hand_over(self) -> None:
        """Leaves the transaction open, and ungated, to the application."""
        await self.run(_SWITCH_OFF)
        self._is_ours = False
        if marking := _watched.get(self.connection):
            marking.holds_marker = True

    async def release(self) -> None:
        """Rolls back what is not committed. Where that fails, hanging up does the same."""
        try:
            if self._is_ours and not is_idle(self.connection):
                with suppress(psycopg.Error):
                    await self.run("ROLLBACK")
        finally:
            if self._is_ours and not is_idle(self.connection):
                self.connection.pgconn.finish()
            if self._passed_on:
                self.connection.pgconn.notice_handler = self._passed_on
            self._hold.release()

    def _quote(self, text: str) -> str:
        return quote(text, self.connection)

    def _notice(self, notice: PGresult) -> None:
        if notice.error_field(DiagnosticField.SQLSTATE) != _IMAGE_SQLSTATE:
            self._passed_on(notice)
        else:
            message = notice.error_field(DiagnosticField.MESSAGE_PRIMARY) or b""
            self.images.append(message.decode(self.connection.info.encoding))
