"""One try of a gated call: which connections it uses, and the transaction that runs all their statements."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from .._awaiting import resolved
from .._call import Call
from .._context import marker_sql
from .._errors import GateError, repeated, unjudged
from .._hold import acquire
from .._json import cause_of, log
from .._options import GateOptions
from .transaction import Transaction, has_work_in_progress, is_async, is_idle, run

_IN_PROGRESS = "Its connection was already in a transaction block, a pipeline, or a transaction that has written."
_NOT_SET_UP = "The database is not set up for the gate. Give its source `gate: true`, and run set-up again."
_SECOND_DATABASE = (
    "It used a second connection with another database, role or search path, and the gate has one transaction. "
    "A connection that only reads may set `read_only = True`."
)


@dataclass(eq=False)
class Member:
    """A connection of the tool's, as the tool believes it to be."""

    connection: Any
    in_transaction: bool = False
    began_read_only: bool = False
    has_written: bool = False
    failed: bool = False
    blocks: int = 0
    """How many `transaction()` blocks it is in."""
    closed: bool = False


class Session:
    def __init__(
        self, tool: str, call: Call, options: GateOptions, is_async: bool, claims: Sequence[str], once: str | None
    ) -> None:
        self.tool = tool
        self.call = call
        self.is_async = is_async
        self.transaction: Transaction | None = None
        self.members: dict[Any, Member] = {}
        self.writer: Member | None = None
        """Whose uncommitted work lies past the checkpoint. Savepoints cannot keep two such apart."""
        self.fault: GateError | None = None
        """It stops the call, even if the tool catches it."""
        self.ungated: str | None = None
        """Why the gate has stepped aside, as it may in shadow mode."""
        self.is_over = False
        self.afterwards: list[Callable[[], object]] = []
        """Run once the connection is free, such as to close it or to put it back in its pool."""
        self.parked: dict[object, Any] = {}
        """By pool, the gate's connection while the tool believes that it is in there."""
        self.server_cursors: list[Any] = []
        self._options = options
        self._claims = claims
        self._once = once
        self._marker = marker_sql()
        if not options.shadow:
            call.refuse = self._stop
        self._turns: dict[bool, Any] = {True: asyncio.Lock(), False: threading.Lock()}

    def runs_on(self, connection: object) -> bool:
        return self.transaction is not None and self.transaction.connection is connection

    def is_sending(self, connection: object) -> bool:
        return bool(self._turns[is_async(connection)].locked())

    @asynccontextmanager
    async def turn(self, connection: object) -> AsyncIterator[None]:
        """A tool's threads and tasks share the transaction, one statement at a time."""
        lock = self._turns[is_async(connection)]
        await acquire(lock)
        try:
            yield
        finally:
            lock.release()

    async def admit(self, connection: Any, isolation: str | None = None) -> Member | None:
        """None for a connection that goes its own way."""
        if self.fault:
            raise self.fault
        if self.ungated or self.is_over:
            return None
        if self.transaction and self.transaction.status == TransactionStatus.IDLE:
            await self.refuse("It ended the gate's transaction.")
        elif connection not in self.members and not (connection.read_only and not connection.autocommit):
            await (self._join(connection) if self.transaction else self._open(connection, isolation))
        return None if self.ungated else self.members.get(connection)

    async def refuse(self, reason: str) -> None:
        """Raises, unless the gate is in shadow mode."""
        if not self._options.shadow:
            self._stop(reason)
        await self.step_aside(reason)

    def _stop(self, reason: str) -> None:
        self.fault = self.fault or unjudged(self.tool, reason)
        raise self.fault

    async def step_aside(self, reason: str) -> None:
        """Leaves each connection as nearly as can be where it would be with no gate."""
        self.ungated = reason
        transaction = self.transaction
        if transaction and transaction.status == TransactionStatus.INERROR:
            await transaction.undo()
            self.writer = None
        if transaction and transaction.status == TransactionStatus.INTRANS:
            is_pending = self.writer and self.runs_on(self.writer.connection)
            await (transaction.hand_over() if is_pending else transaction.commit(None))
        for member in self.members.values():
            if member.in_transaction and member.connection.autocommit and is_idle(member.connection):
                await run(member.connection, "BEGIN")
        await self._release()

    async def finish(self) -> None:
        """The tool has returned."""
        if self.fault:
            raise self.fault
        if not self.transaction:
            self.is_over = True
            return
        async with self.turn(self.transaction.connection):
            self.is_over = True
            if self.transaction.status == TransactionStatus.INERROR:
                # Nothing could have come of that transaction but a rollback.
                await self.transaction.undo()
            elif self.transaction.status != TransactionStatus.INTRANS:
                await self.refuse("Its connection was lost, or its transaction was ended.")
            elif self.writer and self.writer.has_written:
                await self.refuse("It returned with writes that it had not committed. Commit inside the tool.")

    async def close(self) -> None:
        self.is_over = True
        # A cancelled task must still give its connection back.
        await (asyncio.shield(self._release()) if self.is_async else self._release())

    async def _release(self) -> None:
        transaction, self.transaction = self.transaction, None
        self.members.clear()
        self.forget_server_cursors()
        try:
            if transaction:
                await transaction.release()
        finally:
            while self.afterwards:
                try:
                    await resolved(self.afterwards.pop(0)())
                except Exception as error:
                    log.warning("A gated connection could not be given back: %s", cause_of(error))

    def forget_server_cursors(self) -> None:
        """Has psycopg look whether each is still there before closing it. It cannot tell from the connection."""
        for cursor in self.server_cursors:
            cursor._described = False

    async def _open(self, connection: Any, isolation: str | None) -> None:
        if is_async(connection) and not self.is_async:
            return await self.refuse("A sync tool used an async connection. Make the tool async.")
        transaction = Transaction(connection)
        await transaction.hold()
        try:
            was_idle = is_idle(connection)
            if is_busy := await has_work_in_progress(connection):
                await transaction.release()
            else:
                is_marked = await transaction.open(self._options.isolation or isolation, self._marker)
                self.call.missed_marker |= not is_marked
                is_new = await transaction.start(self._claims, self._once)
        except BaseException as error:
            await transaction.release()
            if not isinstance(error, psycopg.errors.InvalidSchemaName | psycopg.errors.UndefinedFunction):
                raise
            may_pass = self._options.fail_open and not self._options.approve
            return await (self.step_aside if may_pass else self.refuse)(_NOT_SET_UP)
        if is_busy:
            return await self.refuse(_IN_PROGRESS)
        self.transaction = transaction
        self.members[connection] = Member(connection, in_transaction=not was_idle)
        if not is_new:
            self.fault = repeated(self.tool)
            raise self.fault

    async def _join(self, connection: Any) -> None:
        assert self.transaction
        if await has_work_in_progress(connection):
            await self.refuse(_IN_PROGRESS)
        elif not await self.transaction.can_serve(connection):
            await self.refuse(_SECOND_DATABASE)
        else:
            self.members[connection] = Member(connection, in_transaction=not is_idle(connection))
