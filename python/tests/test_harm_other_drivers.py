"""As in test_harm.py, for psycopg2 and asyncpg: a script must end the same on a plain and on a marked connection."""

import asyncio
import io

import asyncpg
import psycopg2
import pytest
from psycopg2 import extras, sql
from sqlalchemy import create_engine, text
from sqlalchemy.ext.asyncio import create_async_engine
from test_harm import INSERT, MAYBE_UNMARKED, SCHEMA, failure

import writewatch.asyncpg
import writewatch.psycopg2
from writewatch import headers, resume
from writewatch._call import current_call
from writewatch.sqlalchemy import mark_engine

NUMBERED = INSERT % "$1"
ROWS = "SELECT id, text, marker FROM jots ORDER BY id"
TEXTS = {
    "several statements": ["SET LOCAL work_mem = '8MB'; SELECT pg_temp.jot('100%'); SHOW work_mem"],
    "errors": ["UPDATE ,", "INSERT INTO jots (text) VALUES ('a'), ('a')", "SELECT pg_temp.jot('b')"],
    "a failed transaction": [
        *["BEGIN", "SAVEPOINT s", "SELECT 1/0", "SELECT pg_temp.jot('a')", "UPDATE ,"],
        *["ROLLBACK TO s", "SELECT pg_temp.jot('b')", "COMMIT"],
    ],
    "a procedure": ["CALL pg_temp.once('a')", "VACUUM jots"],
    "procedures that commit": ["CALL pg_temp.commits()", "DO $$BEGIN PERFORM pg_temp.jot('b'); COMMIT; END$$"],
    "its own transactions": ["BEGIN; SELECT pg_temp.jot('a'); COMMIT", "SELECT pg_temp.jot('b'); BEGIN", "ROLLBACK"],
}


def on_cursor(method, *args, **options):
    def step(c):
        cursor = c.cursor(**options)
        getattr(cursor, method)(*(arg() if callable(arg) else arg for arg in args))
        rows = cursor.fetchall() if cursor.description or cursor.name else None
        return cursor.statusmessage, cursor.rowcount, cursor.query, rows

    return step


def in_block(c):
    with c:
        c.cursor().execute(INSERT, ["undone"])
        raise LookupError("gave up")


PSYCOPG2 = {
    **{name: [on_cursor("execute", query) for query in queries] for name, queries in TEXTS.items()},
    "cursor classes and composed queries": [
        on_cursor("execute", INSERT, ["a"], cursor_factory=extras.NamedTupleCursor),
        on_cursor(
            "execute", sql.SQL("SELECT pg_temp.jot({})").format(sql.Literal("é")), cursor_factory=extras.DictCursor
        ),
        on_cursor("execute", INSERT.encode(), []),
        on_cursor("execute", None),
        on_cursor("callproc", "pg_temp.jot", ["b"]),
    ],
    "executemany": [
        on_cursor("executemany", INSERT, [["a"], ["b"]]),
        on_cursor("executemany", "SELECT pg_temp.jot((6 / %s)::text)", [[1], [0], [2]]),
    ],
    "copy": [
        on_cursor("copy_expert", "COPY jots (text) FROM STDIN", lambda: io.StringIO("a\n")),
        on_cursor("copy_from", lambda: io.StringIO("b\n"), "jots", "\t", "\\N", 8192, ["text"]),
    ],
    "a block that raises": [in_block, on_cursor("execute", INSERT, ["a"])],
    "server cursor": [on_cursor("execute", "SELECT pg_temp.jot('a')", name="named", withhold=True)],
}


def compare(name, marked, plain):
    """Each is the outcomes of a script, and the rows that it left."""
    assert [marked[0], [row[:2] for row in marked[1]]] == [plain[0], [row[:2] for row in plain[1]]]
    missed = current_call.get().missed_marker
    assert {row[2] for row in marked[1]} <= {headers()["traceparent"]} or missed
    assert not missed or name in MAYBE_UNMARKED


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("name", PSYCOPG2)
def test_psycopg2(watch, database_url, name, autocommit):
    def play(factory):
        c = psycopg2.connect(database_url, connection_factory=factory)
        with c:
            c.cursor().execute(SCHEMA)
        c.autocommit, outcomes = autocommit, []
        for step in [*PSYCOPG2[name], lambda c: c.commit()]:
            try:
                outcomes.append(step(c))
            except Exception as error:
                outcomes.append(failure(error))
            outcomes.append(c.get_transaction_status())
        rows = on_cursor("execute", ROWS)(c)[-1]
        c.close()
        return outcomes, rows

    watch.tool("tool")(lambda: compare(name, play(writewatch.psycopg2.MarkingConnection), play(None)))()


async def prepared(c):
    statement = await c.prepare(NUMBERED)
    return await statement.fetch("p"), await statement.executemany([["q"]]), statement.get_statusmsg()


async def at_once(c):
    ended = await asyncio.gather(c.execute(NUMBERED, "a"), c.execute(NUMBERED, "b"), return_exceptions=True)
    return [type(each) for each in ended]


async def cursor(c):
    async with c.transaction():
        return [row async for row in c.cursor("SELECT pg_temp.jot('a')")]


ASYNCPG = {
    **{name: [lambda c, query=query: c.execute(query) for query in queries] for name, queries in TEXTS.items()},
    "every method": [
        lambda c: c.fetch(NUMBERED, "a"),
        lambda c: c.fetchrow(query="SELECT pg_temp.jot('b')"),
        lambda c: c.fetchval(NUMBERED, "c", column=1),
        lambda c: c.fetchval(NUMBERED, 1),
        lambda c: c.fetchmany(NUMBERED, [["d"], ["e"]]),
        lambda c: c.executemany("SELECT pg_temp.jot((6 / $1)::text)", [[1], [0]]),
        lambda c: c.copy_records_to_table("jots", records=[["f"]], columns=["text"]),
        lambda c: c.copy_to_table("jots", source=io.BytesIO(b"g\n"), columns=["text"]),
        prepared,
    ],
    "a statement that a migration outdates": [
        lambda c: c.fetch(NUMBERED, "a"),
        lambda c: c.execute("ALTER TABLE jots ALTER text TYPE varchar"),
        lambda c: c.fetch(NUMBERED, "b"),
    ],
    "a timeout, and two statements at once": [
        lambda c: c.execute("SELECT pg_sleep(60), pg_temp.jot('never')", timeout=0.05),
        lambda c: c.fetchval("SELECT 1"),
        at_once,
    ],
    "server cursor": [cursor],
}


@pytest.mark.parametrize("name", ASYNCPG)
def test_asyncpg(watch, database_url, name):
    async def play(connection_class):
        c = await asyncpg.connect(database_url, connection_class=connection_class)
        await c.execute(SCHEMA)
        outcomes = []
        for step in ASYNCPG[name]:
            try:
                outcomes.append(await step(c))
            except Exception as error:
                outcomes.append(failure(error))
            outcomes.append(c.is_in_transaction())
        rows = [tuple(row) for row in await c.fetch(ROWS)]
        await c.close()
        return outcomes, rows

    @watch.tool()
    async def tool():
        compare(name, await play(writewatch.asyncpg.MarkingConnection), await play(asyncpg.Connection))

    asyncio.run(tool())


@pytest.mark.parametrize("driver", ["psycopg2", "asyncpg"])
def test_an_engine_marks_a_resumed_call_and_nothing_after_it(watch, database_url, driver):
    url = database_url.replace("postgres:", f"postgresql+{driver}:")
    passed_on = watch.tool("tool")(headers)()

    def work(c):
        c.execute(text(SCHEMA.split(";")[0]))
        with resume(passed_on):
            c.execute(text("INSERT INTO jots (text) VALUES (:t)"), {"t": "job"})
        c.execute(text("INSERT INTO jots (text) VALUES (:t)"), {"t": "other"})
        assert c.execute(text(ROWS)).all() == [(1, "job", passed_on["traceparent"]), (2, "other", "")]

    async def on_async_engine():
        engine = mark_engine(create_async_engine(url))
        async with engine.connect() as c:
            await c.run_sync(work)
        await engine.dispose()

    if driver == "asyncpg":
        return asyncio.run(on_async_engine())
    engine = mark_engine(create_engine(url))
    with engine.connect() as c:
        work(c)
    engine.dispose()
