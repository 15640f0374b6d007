"""Each body runs ungated and gated, and must do the same."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row

from writewatch import WriteBlocked
from writewatch.postgres import mark_writes

INSERT = "INSERT INTO refunds (order_id, amount) VALUES (%s, %s)"


def commits_and_rollbacks(db, order):
    db.execute(INSERT, (order, 1))
    db.commit()
    db.execute(INSERT, (order, 2))
    db.rollback()
    db.execute("BEGIN")
    db.execute(INSERT, (order, 3))
    db.execute("/* not this */ ROLLBACK;")
    db.execute("START TRANSACTION")
    db.execute(INSERT, (order, 4))
    db.execute("end")


def nested_blocks(db, order):
    with db.transaction() as outer:
        db.execute(INSERT, (order, 1))
        with suppress(psycopg.DataError), db.transaction("it's"):
            db.execute(INSERT, (order, 2))
            db.execute("SELECT 1 / 0")
        with db.transaction(force_rollback=True):
            db.execute(INSERT, (order, 3))
        with pytest.raises(psycopg.ProgrammingError):
            db.commit()
    with db.transaction() as outer, db.transaction():
        db.execute(INSERT, (order, 4))
        raise psycopg.Rollback(outer)


def caught_errors(db, order):
    seen = []
    for values in ((order, 1), (-1, 2), (order, 3)):
        try:
            db.execute(INSERT, values)
        except psycopg.Error as error:
            seen.append(error.sqlstate)
    db.commit()
    db.execute(INSERT, (order, 4))
    db.commit()
    return seen


def deferred_constraints(db, order):
    with pytest.raises(psycopg.errors.UniqueViolation), db.transaction():
        db.execute(INSERT, (order, 1))
        db.execute("INSERT INTO notes VALUES (%s, 'twice'), (%s, 'twice')", (order, -order))
    with db.transaction():
        db.execute("INSERT INTO notes VALUES (%s, 'twice'), (%s, 'twice')", (order, -order))
        db.execute("DELETE FROM notes WHERE note = 'twice'")
        db.execute(INSERT, (order, 2))


def every_kind_of_cursor(db, order):
    db.cursor().executemany(INSERT, [(order, 1), (order, 2)])
    with db.cursor().copy("COPY refunds (order_id, amount) FROM STDIN") as copy:
        copy.write_row((order, 3))
    streamed = list(psycopg.ClientCursor(db).stream(f"{INSERT} RETURNING amount", (order, 4)))
    with db.pipeline() as pipeline:
        db.execute(INSERT, (order, 5))
        pipeline.sync()
    db.commit()
    with db.cursor("named") as cursor, db.transaction(force_rollback=True):
        cursor.execute("SELECT amount FROM refunds WHERE order_id = %s ORDER BY id", (order,))
        return streamed, cursor.fetchall()


def settings(db, order):
    db.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    db.execute(INSERT, (order, 1))
    level = db.execute("SHOW transaction_isolation").fetchone()
    db.commit()
    db.autocommit = True
    db.execute(INSERT, (order, 2))
    db.rollback()
    db.autocommit, db.read_only = False, True
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        db.execute(INSERT, (order, 3))
    db.rollback()
    return level


def read_only_transactions(db, order):
    db.execute("BEGIN READ ONLY")
    with db.transaction():
        db.execute("SELECT 1")
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        db.execute(INSERT, (order, 1))
    db.execute("ROLLBACK")
    db.execute("START TRANSACTION READ ONLY")
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        db.execute("SELECT nextval('refunds_id_seq')")
    db.execute("ROLLBACK")
    db.execute(INSERT, (order, 2))
    db.commit()


def closing(db, order):
    db.execute(INSERT, (order, 1))
    db.commit()
    db.execute(INSERT, (order, 2))
    db.close()
    with pytest.raises(psycopg.OperationalError):
        db.execute("SELECT 1")


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        commits_and_rollbacks,
        nested_blocks,
        caught_errors,
        deferred_constraints,
        every_kind_of_cursor,
        settings,
        read_only_transactions,
        closing,
    ],
)
def test_it_does_as_it_would_ungated_and_all_of_it_is_judged(watch, database_url, new_order, refunds, body, autocommit):
    previews = []

    def outcome(**options):
        order = new_order()
        tool = watch.tool("any", **options)(lambda: body(mark_writes(opened()), order))
        return tool(), refunds(order)

    def opened():
        connections.append(psycopg.connect(database_url, autocommit=autocommit, row_factory=dict_row))
        return connections[-1]

    connections = []
    ungated = outcome()
    assert outcome(approve=lambda preview: previews.append(preview) or True) == ungated
    assert [float(row["after"]["amount"]) for row in previews[0].changes if row["table"] == "refunds"] == ungated[1]
    for db in connections:
        assert db.closed == (body is closing)
        db.close()


def test_a_second_connection_sees_the_first_one_s_rows_and_is_judged(watch, database_url, order, refunds):
    @watch.tool(gate=True)
    def refund(order_id, amount, stored):
        with psycopg.connect(database_url) as first, psycopg.connect(database_url, row_factory=dict_row) as second:
            first.execute("SELECT count(*) FROM orders")
            second.execute(INSERT, (order_id, stored))
            with pytest.raises(psycopg.DataError):
                first.execute("SELECT 1 / 0")
            first.rollback()
            second.commit()
            found = first.execute("SELECT count(*) FROM refunds WHERE order_id = %s", (order_id,)).fetchone()
            first.rollback()
            return found

    with pytest.raises(WriteBlocked):
        refund(order, 1, 2)
    assert (refund(order, 1, 1), refunds()) == ((1,), [1])


def test_what_one_transaction_cannot_do_is_refused_by_name(watch, database_url, connection, insert, order, refunds):
    def refused(reason, body):
        with pytest.raises(WriteBlocked, match=reason):
            watch.tool("any", gate=True)(body)()

    def write(db):
        return db.execute(INSERT, (order, 1)).close()

    with (
        psycopg.connect(database_url, autocommit=True) as second,
        psycopg.connect(make_conninfo(database_url, dbname="postgres")) as other,
    ):
        refused("another had uncommitted work", lambda: (write(connection), write(second)))
        refused("another database", lambda: (insert(order, 1), other.execute("SELECT 1")))
        second.execute("SET search_path = pg_catalog, public")
        refused("search path", lambda: (insert(order, 1), write(second)))
        other.read_only = True
        watch.tool("any", gate=True)(lambda: (insert(order, 5), other.execute("SELECT 1").close()))()
    refused("had not committed", lambda: write(connection))
    refused("still to come", lambda: (insert(order, amount) for amount in (1, 2)))
    refused("another gated tool", lambda: watch.tool(gate=True)(insert)(order, 1))
    connection.execute(INSERT, (order, 7))
    refused("already in a transaction", lambda: insert(order, 1))
    connection.commit()
    connection.execute("SELECT count(*) FROM orders")
    watch.tool(gate=True)(insert)(order, 8)
    assert refunds() == [5, 7, 8]


def test_others_wait_for_a_shared_connection_and_are_not_rolled_back(watch, database_url, order, refunds):
    started = threading.Event()
    with mark_writes(psycopg.connect(database_url, autocommit=True)) as db, ThreadPoolExecutor(8) as pool:

        @watch.tool(gate=True)
        def refund(order_id, amount):
            db.execute(INSERT, (order_id, amount - amount % 2))
            started.set()

        calls = [pool.submit(copy_context().run, refund, order, amount) for amount in range(1, 7)]
        assert started.wait(30)
        db.execute(INSERT, (order, 9))
        assert [type(call.exception()) for call in calls] == [WriteBlocked, type(None)] * 3
    assert sorted(refunds()) == [2, 4, 6, 9]


def test_a_lost_connection_commits_nothing(watch, sql, connection, insert, order, refunds):
    @watch.tool(gate=True)
    def tool():
        insert(order, 1)
        with psycopg.connect(connection.info.dsn) as killer:
            killer.read_only = True
            killer.execute("SELECT pg_terminate_backend(%s, 5000)", (connection.info.backend_pid,))

    with pytest.raises(WriteBlocked, match="lost"):
        tool()
    assert refunds() == []


def test_a_cancelled_call_and_a_task_that_outlives_its_call_write_nothing(watch, database_url, order, refunds):
    async def main():
        async with await psycopg.AsyncConnection.connect(database_url, autocommit=True) as db:
            wrote, may_go = asyncio.Event(), asyncio.Event()

            @watch.tool(gate=True)
            async def hang():
                await db.execute(INSERT, (order, 1))
                wrote.set()
                await asyncio.Event().wait()

            async def late():
                await may_go.wait()
                await db.execute(INSERT, (order, 2))

            @watch.tool(gate=True)
            async def spawn():
                return [asyncio.create_task(late())]

            call = asyncio.create_task(hang())
            await wrote.wait()
            bystander = asyncio.create_task(db.execute(INSERT, (order, 3)))
            await asyncio.sleep(0)
            call.cancel()
            await bystander
            [task] = await spawn()
            may_go.set()
            with pytest.raises(WriteBlocked, match="after the tool had returned"):
                await task

    asyncio.run(main())
    assert refunds() == [3]
