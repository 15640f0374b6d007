import socket
from contextlib import closing, suppress

import psycopg
import psycopg2
import pytest
from langchain_core.messages import ToolMessage
from psycopg.conninfo import make_conninfo

from writewatch import WriteBlocked, Writewatch
from writewatch.postgres import mark_writes
from writewatch.psycopg2 import MarkingConnection


@pytest.fixture
def monitor_down():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        watch = Writewatch("support", url=f"http://127.0.0.1:{closed.getsockname()[1]}")
        # Spans would be tried again for seconds at exit.
        watch.shutdown()
        yield watch


def test_a_wrong_write_is_blocked_and_then_put_right(watch, judged, connection, insert, order, refunds):
    mark_writes(connection)
    factors, sent, notices = iter([100, 1]), [], []
    connection.add_notice_handler(notices.append)

    @watch.tool(gate=True)
    def refund(order_id, amount):
        watch.after_commit(lambda: sent.append(refunds()))
        watch.after_commit(lambda: 1 / 0)
        return insert(order_id, amount * next(factors))

    with watch.run() as run:
        with pytest.raises(WriteBlocked, match="400") as blocked:
            refund(order, 4)
        assert (refunds(), sent) == ([], [])
        assert refund(order, 4) == "done"
    assert [(found["kind"], found["column"]) for found in blocked.value.findings] == [("wrong_value", "amount")]
    assert (sent, notices) == ([[4]], [])
    verdict, evidence = judged(run)
    assert verdict["verdict"] == "pass"
    assert [call["gate"]["outcome"] for call in evidence["calls"]] == ["blocked", "allowed"]
    assert [change["call"] for change in evidence["changes"]] == [evidence["calls"][1]["id"]]


def test_a_write_through_psycopg2_is_refused_and_a_read_is_not(watch, database_url, order, refunds):
    other = psycopg2.connect(database_url, connection_factory=MarkingConnection)
    other.autocommit, read = True, []

    @watch.tool(gate=True)
    def refund(order_id, amount):
        read.append(other.cursor().execute("SELECT md5('a')"))
        with suppress(Exception):
            other.cursor().execute("INSERT INTO refunds (order_id, amount) VALUES (%s, %s)", (order_id, amount))

    with closing(other), pytest.raises(WriteBlocked, match="psycopg2"):
        refund(order, 4)
    assert (len(read), refunds()) == (1, [])


def test_a_tool_that_writes_nothing_is_blocked_unless_it_says_that_it_failed(watch, insert, order, refunds):
    with pytest.raises(WriteBlocked) as blocked:
        watch.tool("refund", gate=True)(lambda order_id, amount: "done")(order, 4)
    assert blocked.value.findings[0]["kind"] == "missing_effect"
    error = {"content": [{"type": "text", "text": "The bank said no."}], "isError": True}
    failing = watch.tool("refund", gate=True)(lambda order_id, amount: insert(order_id, amount) and error)
    assert (failing(order, 4), refunds()) == (error, [])


def test_a_tool_message_that_is_an_error_is_rolled_back(watch, connection, order):
    @watch.tool(gate=True)
    def note(text):
        connection.execute("INSERT INTO notes VALUES (%s, %s)", (order, text))
        connection.commit()
        return ToolMessage("No such note.", tool_call_id="call-1", status="error")

    assert note("wrapped").status == "error"
    assert connection.execute("SELECT FROM notes WHERE id = %s", (order,)).rowcount == 0


def test_lookups_see_the_uncommitted_rows(watch, insert, order, refunds):
    refund = watch.tool("refund", gate=True)(insert)
    with watch.run():
        refund(order, 450), refund(order, 450)
        with pytest.raises(WriteBlocked) as blocked:
            refund(order, 450)
    assert (blocked.value.findings[0]["rule"], refunds()) == ("within-payment", [450, 450])


def test_a_lookup_that_waits_for_a_lock_ends_in_time(watch, sql, connection, order):
    def hold():
        connection.execute("UPDATE refunds SET amount = amount + 1 WHERE order_id = %s", (order,))
        connection.commit()

    sql("INSERT INTO refunds (order_id, amount) VALUES (%s, 1)", order)
    sql("BEGIN; LOCK orders")
    try:
        with pytest.raises(WriteBlocked, match="took too long"):
            watch.tool(gate=True, timeout=1)(hold)()
    finally:
        sql("ROLLBACK")


def test_rules_see_earlier_calls_and_refuse_a_run_that_began_elsewhere(watch, judged, insert, order):
    def tools(watch):
        return watch.tool("check", read_only=True)(lambda: "ok"), watch.tool("ship", gate=True)(insert)

    check, ship = tools(watch)
    with watch.run(), pytest.raises(WriteBlocked) as blocked:
        ship(order, 1)
    assert blocked.value.findings[0]["rule"] == "checked-first"
    with watch.run(f"ship-{order}") as run:
        check()
    judged(run)
    with watch.run(run.id):
        assert ship(order, 1) == "done"
    elsewhere = Writewatch("support")
    with elsewhere.run(run.id), pytest.raises(WriteBlocked) as blocked:
        tools(elsewhere)[1](order, 1)
    assert blocked.value.reasons and not blocked.value.findings


def test_shadow_mode_records_and_changes_nothing(watch, judged, connection, insert, order, refunds):
    with watch.run() as run:
        watch.tool("refund", gate="shadow")(lambda order_id, amount: insert(order_id, 600))(order, 6)
    gate = judged(run)[1]["calls"][0]["gate"]
    assert (gate["outcome"], gate["shadow"], gate["findings"][0]["shadow"]) == ("allowed", True, True)

    shadow = watch.tool("other", gate="shadow")
    with pytest.raises(ZeroDivisionError):
        shadow(lambda: insert(order, 1) and 1 / 0)()
    write = f"INSERT INTO refunds (order_id, amount) VALUES ({order}, 2)"
    shadow(lambda: insert(order, 3) and connection.execute(f"BEGIN; {write}; COMMIT").close())()
    shadow(lambda: connection.execute(write).close())()
    assert refunds() == [600, 1, 3, 2]
    connection.commit()
    assert refunds() == [600, 1, 3, 2, 2]


def test_with_no_answer_it_refuses_unless_the_tool_opts_out(monitor_down, insert, order, refunds):
    for options in ({}, {"fail_open": True, "approve": True}, {"fail_open": True, "approve": lambda _: True}):
        with pytest.raises(WriteBlocked, match="monitor gave no ruling"):
            monitor_down.tool(gate=True, **options)(insert)(order, 1)
    monitor_down.tool(gate=True, fail_open=True)(insert)(order, 2)
    monitor_down.tool(gate="shadow")(insert)(order, 3)
    assert refunds() == [2, 3]


def test_a_database_that_is_not_set_up_is_named(watch, database_url):
    with psycopg.connect(make_conninfo(database_url, dbname="postgres")) as other:

        def read():
            return other.execute("SELECT 1").fetchone()

        with pytest.raises(WriteBlocked, match="not set up"):
            watch.tool(gate=True)(read)()
        assert watch.tool(gate="shadow")(read)() == (1,)


@pytest.mark.parametrize(
    "statement",
    ["RESET ALL", "CLOSE ALL", "TRUNCATE parcels", "SELECT 1; COMMIT", "ROLLBACK; SELECT 1", "PREPARE TRANSACTION 'a'"],
)
def test_what_the_gate_cannot_see_is_refused(watch, connection, insert, order, refunds, statement):
    @watch.tool(gate=True)
    def tool():
        insert(order, 1)
        try:
            connection.execute(statement)
            insert(order, 2)
        except Exception:
            return "done"

    with pytest.raises(WriteBlocked) as blocked:
        tool()
    assert blocked.value.reasons and refunds() == []


def test_errors_say_whether_to_try_again(watch, insert):
    with pytest.raises(psycopg.errors.ForeignKeyViolation, match="Correct the arguments") as failed:
        watch.tool(gate=True)(insert)(-1, 1)
    assert failed.value.recoverable is True

    def charge():
        raise ValueError("the card was stolen")

    with pytest.raises(ValueError, match="stolen\nThis error is final") as failed:
        watch.tool(explain_errors=True)(charge)()
    assert failed.value.recoverable is False
    with pytest.raises(ValueError, match="stolen$"):
        watch.tool()(charge)()


@pytest.mark.parametrize(
    "options", [{"gate": "on"}, {"gate": False, "approve": True}, {"isolation": "high"}, {"generated": "a.b"}]
)
def test_a_slip_in_the_options_is_named(watch, options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        watch.tool(**options)
