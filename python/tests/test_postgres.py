import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from decimal import Decimal

import psycopg
import pytest
from sqlalchemy import create_engine, text
from sqlalchemy.ext.asyncio import create_async_engine

from writewatch import Writewatch, WsgiMiddleware, headers, marker_sql
from writewatch.postgres import mark_engine, mark_writes

INSERT = "INSERT INTO notes (text) VALUES (%s)"


def notes_by_call(evidence):
    """Each written text, with the text that its call was asked to write."""
    asked = {call["id"]: call["args"]["text"] for call in evidence["calls"]}
    return sorted((change["after"]["text"], asked[change["call"]]) for change in evidence["changes"])


def test_a_shared_transaction_with_savepoints_and_unmarked_writes(watch, judged, database_url):
    with mark_writes(psycopg.connect(database_url)) as connection, watch.run() as run:

        @watch.tool()
        def note(text):
            with connection.transaction(force_rollback=True):
                connection.execute(INSERT, ["undone"])
            connection.cursor().executemany(INSERT, [[text]])

        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        note("a")
        connection.execute(INSERT, ["someone else's"])
        note("b")
        connection.commit()
    assert notes_by_call(judged(run)[1]) == [("a", "a"), ("b", "b")]


def test_autocommit_on_one_connection_from_many_threads(watch, judged, database_url):
    with mark_writes(psycopg.connect(database_url, autocommit=True)) as connection, watch.run() as run:

        @watch.tool()
        def note(text):
            connection.execute("VACUUM notes")
            with connection.cursor().copy("COPY notes (text) FROM STDIN") as copy:
                copy.write_row([text])
            return connection.execute(f"/* again */ {INSERT} RETURNING text", [text]).fetchone()[0]

        with ThreadPoolExecutor(8) as pool:
            results = [pool.submit(copy_context().run, note, letter) for letter in "abcdefgh"]
        assert [result.result() for result in results] == list("abcdefgh")
    assert notes_by_call(judged(run)[1]) == sorted((letter, letter) for letter in "abcdefgh" * 2)


def test_parallel_calls_on_an_async_engine(watch, judged, database_url):
    engine = mark_engine(create_async_engine(database_url.replace("postgres:", "postgresql+psycopg:"), pool_size=2))
    insert = text("INSERT INTO notes (text) VALUES (:text)")

    @watch.tool()
    async def note(text):
        async with engine.begin() as connection:
            await connection.execute(insert, {"text": text})

    async def agent():
        with watch.run() as run:
            await asyncio.gather(*(note(letter) for letter in "abcdef"))
        await engine.dispose()
        return run

    assert notes_by_call(judged(asyncio.run(agent()))[1]) == [(letter, letter) for letter in "abcdef"]


def test_an_expectation_and_a_failed_call(watch, judged, database_url):
    @watch.tool()
    def note(text, price=Decimal("10.10")):
        with mark_writes(psycopg.connect(database_url)) as connection:
            connection.execute(INSERT, [text])
            raise LookupError("no such thing")

    expect = {"changes": [{"table": "notes", "op": "insert", "after": {"text": "a"}}]}
    with watch.run(expect=expect) as run, pytest.raises(LookupError):
        note("a")
    verdict, evidence = judged(run)
    assert [finding["kind"] for finding in verdict["findings"]] == ["missing_effect"]
    assert evidence["calls"][0]["args"] == {"text": "a", "price": "10.10"}
    assert evidence["calls"][0]["error"] == "LookupError: no such thing"


def test_another_driver_is_refused_by_name():
    with pytest.raises(ValueError, match="driver is pysqlite"):
        mark_engine(create_engine("sqlite://"))


def test_a_service_takes_nothing_but_a_traceparent_from_baggage():
    app = WsgiMiddleware(lambda *_: [headers(), marker_sql()])
    traceparent = f"00-{'a' * 32}-{'b' * 16}-01"
    assert app({"HTTP_BAGGAGE": f"user=1,writewatch.call={traceparent}"}, None)[0]["traceparent"] == traceparent
    passed_on, sql = app({"HTTP_BAGGAGE": "writewatch.call=it%27s"}, None)
    assert passed_on == {}
    assert "it's" not in sql


def test_a_monitor_that_is_down_and_values_that_are_no_json_fail_no_tool():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        watch = Writewatch("support", url=f"http://127.0.0.1:{closed.getsockname()[1]}")
        cycle = []
        cycle.append(cycle)
        with watch.run() as run:
            assert watch.tool("echo")(lambda value: value)(cycle) is cycle
            assert run.verify(timeout=1).verdict == "inconclusive"
