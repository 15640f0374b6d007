"""Plays a tool's own transactions as savepoints of the gate's, so that only the gate ever commits."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.sql import Identifier

from .. import _statements
from .._call import current_call
from .._errors import unjudged
from ..postgres import _text_of
from .session import Member, Session
from .transaction import Transaction, is_async, run

_LEVELS = ("read uncommitted", "read committed", "repeatable read", "serializable")
_TWO_WRITERS = "It wrote on one connection while another had uncommitted work. End one transaction before the next."
_MIXED_TEXT = "It sent BEGIN, COMMIT or ROLLBACK in one text with other statements, or prepared a transaction."
_ABORTED = "current transaction is aborted, commands ignored until end of transaction block"


@asynccontextmanager
async def statement(session: Session, cursor: Any, query: Any) -> AsyncIterator[Any]:
    """Surrounds one statement of a cursor's, and gives what to send in its place."""
    connection = cursor.connection
    effect = _statements.effect(_text_of(query, cursor))
    async with session.turn(connection):
        if session.is_over and effect.may_write:
            raise unjudged(session.tool, "This statement came after the tool had returned.")
        if member := await _prepare(session, connection, effect):
            if effect.control:
                await _control(session, member, effect)
                yield ""
            else:
                async with _running(session, member, effect) as transaction, _lent(session, cursor, transaction):
                    yield query
            return
    yield query


async def end(session: Session, member: Member, commit: bool) -> None:
    """The tool's COMMIT or ROLLBACK."""
    transaction = session.transaction
    member.in_transaction = member.began_read_only = member.failed = member.has_written = False
    if not transaction:
        return
    in_error = transaction.status == TransactionStatus.INERROR
    if session.writer is member or (in_error and not session.writer):
        session.writer = None
        if commit and not in_error:
            await transaction.keep()
        else:
            session.forget_server_cursors()
            await transaction.undo()


@asynccontextmanager
async def block(session: Session, member: Member, name: str | None, force_rollback: bool) -> AsyncIterator[Any]:
    """`connection.transaction()`."""
    connection = member.connection
    kind: Any = psycopg.AsyncTransaction if is_async(connection) else psycopg.Transaction
    handle = kind(connection, name, force_rollback)
    savepoint = Identifier(name or f"writewatch_{member.blocks}").as_string(connection)
    start, commit, rollback = (
        ([f"SAVEPOINT {savepoint}"], [f"RELEASE {savepoint}"], [f"ROLLBACK TO {savepoint}", f"RELEASE {savepoint}"])
        if member.in_transaction
        else (["BEGIN"], ["COMMIT"], ["ROLLBACK"])
    )
    await _send(session, connection, start)
    member.blocks += 1
    try:
        yield handle
    except BaseException as error:
        with suppress(Exception):
            await _send(session, connection, rollback)
        if not isinstance(error, psycopg.Rollback) or error.transaction not in (None, handle):
            raise
    else:
        await _send(session, connection, rollback if force_rollback else commit)
    finally:
        member.blocks -= 1


async def _send(session: Session, connection: Any, texts: list[str]) -> None:
    for text in texts:
        effect = _statements.effect(text)
        async with session.turn(connection):
            if not (member := await _prepare(session, connection, effect)):
                await run(connection, text)
            elif effect.control:
                await _control(session, member, effect)
            else:
                async with _running(session, member, effect) as transaction:
                    await transaction.run(text)


async def _prepare(session: Session, connection: Any, effect: _statements.Effect) -> Member | None:
    """None where the statement goes out ungated."""
    member = await session.admit(connection, effect.isolation)
    if not member or not (transaction := session.transaction):
        return None
    if member.closed or transaction.connection.closed:
        raise psycopg.OperationalError("the connection is closed")
    if (call := current_call.get()) and call is not session.call:
        # A tool that this one calls: its writes carry the marker of the gated call.
        call.missed_marker = True
    level = None if connection.autocommit else connection.isolation_level
    wanted = effect.isolation or (level and level.name.lower().replace("_", " "))
    is_behind = session.writer not in (None, member) and not effect.control
    if effect.control == "mixed":
        await session.refuse(_MIXED_TEXT)
    elif wanted and _LEVELS.index(wanted) > _LEVELS.index(transaction.isolation):
        await session.refuse(f'It changed its isolation level midway. Give the tool isolation="{wanted}".')
    elif is_behind and (not effect.only_reads or transaction.status == TransactionStatus.INERROR):
        await session.refuse(_TWO_WRITERS)
    return None if session.ungated else member


async def _control(session: Session, member: Member, effect: _statements.Effect) -> None:
    is_read_only = effect.begins_read_only or (effect.chains and member.began_read_only)
    if effect.control != "begin":
        await end(session, member, effect.control == "commit")
    member.in_transaction = effect.control == "begin" or effect.chains
    member.began_read_only |= is_read_only


@asynccontextmanager
async def _running(session: Session, member: Member, effect: _statements.Effect) -> AsyncIterator[Transaction]:
    transaction = session.transaction
    assert transaction
    if member.failed:
        raise psycopg.errors.InFailedSqlTransaction(_ABORTED)
    connection = member.connection
    member.in_transaction |= not connection.autocommit
    is_read_only = member.in_transaction and (member.began_read_only or bool(connection.read_only))
    # In a savepoint of its own, a read leaves no error and no READ ONLY to the other connections.
    is_apart = session.writer not in (None, member) or (is_read_only and effect.only_reads and not session.writer)
    if is_apart or (is_read_only and not session.writer):
        await transaction.run("SAVEPOINT writewatch_read; " * is_apart + "SET TRANSACTION READ ONLY" * is_read_only)
    images = len(transaction.images)
    try:
        yield transaction
    finally:
        in_error = transaction.status == TransactionStatus.INERROR
        changed_rows = not in_error and len(transaction.images) > images
        wrote = changed_rows or (effect.writes and not in_error)
        if is_apart and not transaction.connection.closed:
            member.failed = in_error and member.in_transaction
            await transaction.run("ROLLBACK TO writewatch_read; " * in_error + "RELEASE writewatch_read")
            if wrote and session.writer:
                await session.refuse(_TWO_WRITERS)
        elif wrote or in_error or not effect.only_reads:
            session.writer = member
            member.has_written |= changed_rows
            if not member.in_transaction:
                await end(session, member, commit=True)


@asynccontextmanager
async def _lent(session: Session, cursor: Any, transaction: Transaction) -> AsyncIterator[None]:
    """A second connection would not see the call's rows, and could wait for its locks forever."""
    own = cursor.connection

    def point_at(connection: Any) -> None:
        cursor._conn, cursor._pgconn = connection, connection.pgconn

    point_at(transaction.connection)
    if hasattr(cursor, "withhold"):
        # Its rows are fetched later.
        session.server_cursors.append(cursor)
        session.afterwards.insert(0, lambda: point_at(own))
        yield
        return
    try:
        yield
    finally:
        point_at(own)
