"""Each script plays on a plain connection and on a marked one, and must end the same on both."""

import asyncio
import os
import re

import psycopg
import pytest
from psycopg import sql
from psycopg.rows import class_row, dict_row
from sqlalchemy import create_engine, text

from writewatch import headers
from writewatch._snapshot import current_call
from writewatch.postgres import mark_engine, mark_writes

SCHEMA = """
CREATE TEMP TABLE jots (
  id serial, text text UNIQUE DEFERRABLE INITIALLY DEFERRED,
  marker text DEFAULT coalesce(current_setting('writewatch.marker', true), ''));
CREATE FUNCTION pg_temp.jot(t text) RETURNS int LANGUAGE sql AS 'INSERT INTO jots (text) VALUES (t) RETURNING id';
CREATE PROCEDURE pg_temp.once(t text) LANGUAGE sql AS 'INSERT INTO jots (text) VALUES (t)';
CREATE PROCEDURE pg_temp.commits() LANGUAGE plpgsql AS $$BEGIN PERFORM pg_temp.jot('p'); COMMIT; END$$
"""
INSERT = "INSERT INTO jots (text) VALUES (%s) RETURNING id, text"


def texts(*queries):
    return [lambda c, query=query: c.execute(query) for query in queries]


def named(c):
    with c.cursor("named") as cursor:
        return cursor.execute("SELECT pg_temp.jot(%s)", ["a"]).fetchall()


def copied(c, fail=False):
    with c.cursor() as cursor:
        with cursor.copy("COPY jots (text) FROM STDIN") as copy:
            copy.write_row([f"a{fail}"])
            if fail:
                raise LookupError("gave up")
        return cursor.rowcount


def pipelined(c, last):
    with c.pipeline():
        cursors = [c.execute(INSERT, [f"a{last}"]), c.execute(f"SELECT pg_temp.jot((1 / {last})::text)")]
        c.cursor().executemany(INSERT, [[f"b{last}"], [f"c{last}"]])
    return [cursor.fetchall() for cursor in cursors]


def many(c, rows):
    cursor = c.cursor()
    cursor.executemany(INSERT, rows, returning=True)
    return cursor


def read_only(c):
    c.read_only = True
    c.execute("SELECT md5('a')")
    # Not the temporary table, which even a read-only transaction may write.
    return c.execute("DELETE FROM notes WHERE false")


MARKED = {
    "client cursor": [
        lambda c: psycopg.ClientCursor(c).execute(f"{INSERT}; SET LOCAL work_mem = %s", ["a", "8MB"]),
        lambda c: setattr(c, "cursor_factory", psycopg.ClientCursor),
        lambda c: [type(c.cursor()), c.cursor().mogrify("SELECT %s", [1])],
    ],
    "raw cursor": [lambda c: psycopg.RawCursor(c).execute("SELECT pg_temp.jot($1 || '%s')", ["a"])],
    "percent signs, bytes and composed": [
        *texts("SELECT pg_temp.jot('100%')", b"/* a /* b */ */ INSERT INTO jots (text) VALUES ('%s; commit')"),
        *texts(sql.SQL("INSERT INTO {} (text) VALUES ({})").format(sql.Identifier("jots"), "é%")),
        lambda c: c.execute(query="SELECT pg_temp.jot(%(t)s || '%%')", params={"t": "a"}, binary=True),
    ],
    "bad queries": [
        lambda c: c.execute(INSERT, []),
        *texts(None, sql.SQL("DELETE {}").format(sql.Literal(object)), "", "UPDATE ,", "DELETE FROM jots"),
    ],
    "row factories": [
        lambda c: setattr(c, "row_factory", class_row(dict)),
        lambda c: c.cursor(row_factory=dict_row).execute(INSERT, ["a"]),
    ],
    "executemany": [lambda c: many(c, [["a"], ["b"]]), lambda c: many(c, ([str(1 / n)] for n in (1, 0)))],
    "copy": [copied, lambda c: copied(c, fail=True)],
    "stream": [lambda c: list(c.cursor().stream(INSERT, ["a"]))],
    "pipeline": [lambda c: pipelined(c, 1), lambda c: c.commit()],
    "a failing pipeline": [lambda c: pipelined(c, 0)],
    "several statements": texts("SET LOCAL work_mem = '8MB'; SELECT pg_temp.jot('a'); SHOW work_mem"),
    "a deferred error": texts("INSERT INTO jots (text) VALUES ('a'), ('a')"),
    "a procedure": texts("CALL pg_temp.once('a')", "DO $$BEGIN PERFORM pg_temp.jot('b'); END$$"),
    "read-only": [read_only, *texts("SELECT md5('a')")],
    "reads that ask about the transaction": texts("SELECT txid_current_if_assigned()"),
    "outside a transaction": texts("VACUUM jots", "REINDEX TABLE CONCURRENTLY jots", "DELETE FROM jots; VACUUM jots"),
}
MAYBE_UNMARKED = {
    "server cursor": [named],
    "procedures that commit": texts("CALL pg_temp.commits()", "DO $$BEGIN PERFORM pg_temp.jot('b'); COMMIT; END$$"),
    "its own transactions": texts(
        "BEGIN; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT pg_temp.jot('a'); COMMIT",
        "SELECT pg_temp.jot('b'); BEGIN; SELECT pg_temp.jot('c')",
        "ROLLBACK",
        "SELECT pg_temp.jot('d'); SAVEPOINT s",
    ),
}


def failure(error):
    """An error as any connection would give it: each has a temporary schema of its own."""
    return type(error), re.sub(r"pg_temp_\d+", "pg_temp", str(error))


def outcome(step, connection):
    try:
        result = step(connection)
        if isinstance(result, psycopg.Cursor):
            cursor, result = result, []
            while not result or cursor.nextset():
                result.append((cursor.statusmessage, cursor.rowcount, cursor.description and cursor.fetchall()))
    except Exception as error:
        result = failure(error)
    return result, connection.info.transaction_status


def play(connection, script, autocommit):
    """The outcome of each step and the rows that are left, and apart from those the rows' markers."""
    connection.execute(SCHEMA)
    connection.commit()
    connection.autocommit = autocommit
    outcomes = [outcome(step, connection) for step in [*script, lambda c: c.commit()]]
    rows = connection.cursor(row_factory=dict_row).execute("SELECT * FROM jots ORDER BY id").fetchall()
    markers = {row.pop("marker") for row in rows}
    connection.close()
    return [outcomes, rows], markers


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("name", [*MARKED, *MAYBE_UNMARKED])
def test_marking_changes_no_result_or_error(watch, database_url, name, autocommit):
    script = {**MARKED, **MAYBE_UNMARKED}[name]

    @watch.tool()
    def tool():
        played, markers = play(mark_writes(psycopg.connect(database_url)), script, autocommit)
        assert played == play(psycopg.connect(database_url), script, autocommit)[0]
        missed = current_call.get().missed_marker
        assert markers <= {headers()["traceparent"]} or missed
        assert not (missed and name in MARKED)

    tool()


@pytest.mark.parametrize("autocommit", [False, True])
def test_async_cursors_and_a_cancelled_query(watch, database_url, autocommit):
    @watch.tool()
    async def tool():
        options = {"cursor_factory": psycopg.AsyncClientCursor, "autocommit": autocommit}
        async with mark_writes(await psycopg.AsyncConnection.connect(database_url, **options)) as c:
            await c.execute(SCHEMA)
            await c.execute(f"{INSERT}; SET LOCAL work_mem = %s", ["a", "8MB"])
            await psycopg.AsyncRawCursor(c).executemany("SELECT pg_temp.jot($1)", [["b"]])
            async with c.cursor().copy("COPY jots (text) FROM STDIN") as copy:
                await copy.write_row(["c"])
            assert [row async for row in c.cursor().stream(INSERT, ["d"])] == [(4, "d")]
            async with c.pipeline():
                await c.execute(INSERT, ["e"])
            await c.commit()
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(c.execute("SELECT pg_temp.jot('f'), pg_sleep(60)"), 0.3)
            assert c.info.transaction_status.name == ("IDLE" if autocommit else "INERROR")
            await c.rollback()
            rows = await (await c.execute("SELECT text, marker FROM jots ORDER BY id")).fetchall()
            assert rows == [(letter, headers()["traceparent"]) for letter in "abcde"]

    asyncio.run(tool())


def test_an_engine_keeps_its_cursor_class_and_streams(watch, database_url):
    url = database_url.replace("postgres:", "postgresql+psycopg:")
    engine = mark_engine(create_engine(url, connect_args={"cursor_factory": psycopg.ClientCursor}))

    @watch.tool()
    def tool():
        with engine.connect() as c:
            c.exec_driver_sql(SCHEMA)
            c.execute(text("SET LOCAL work_mem = :size"), {"size": "8MB"})
            c.execute(text("SELECT pg_temp.jot('5%')"), execution_options={"stream_results": True}).all()
            assert c.execute(text("SELECT text, marker FROM jots")).all() == [("5%", headers()["traceparent"])]

    tool()
    engine.dispose()


def test_a_role_that_may_not_emit_a_marker_still_writes(watch, database_url):
    @watch.tool()
    def tool():
        with mark_writes(psycopg.connect(database_url)) as c, c.transaction(force_rollback=True):
            role, (emit,) = f"plain_{os.getpid()}", c.execute("SELECT 3577::regprocedure::text").fetchone()
            c.execute(f"REVOKE EXECUTE ON FUNCTION {emit} FROM PUBLIC; CREATE ROLE {role}; SET LOCAL ROLE {role}")
            c.execute(SCHEMA)
            assert c.execute(INSERT, ["a"]).fetchall() == [(1, "a")]
        assert current_call.get().missed_marker

    tool()
