import asyncio
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from writewatch import GateError, WriteBlocked, WriteDeclined, WritePending, WriteRepeated, Writewatch


def pending(call, *args):
    with pytest.raises(WritePending) as waiting:
        call(*args)
    return waiting.value.approval


def test_a_function_decides_with_no_lock_held(watch, sql, connection, order):
    def status():
        return sql("SELECT status FROM orders WHERE id = %s FOR UPDATE NOWAIT", order)[0]

    def hold():
        connection.execute("UPDATE orders SET status = 'held', touched = now() WHERE id = %s", (order,))
        connection.commit()
        watch.after_commit(lambda: seen.append(status()))

    def approve(preview):
        seen.append((status(), preview.changes[0]["before"]["status"]))
        sql("UPDATE orders SET status = 'sent' WHERE id = %s", order)
        return True

    seen = []
    with pytest.raises(WriteDeclined):
        watch.tool(approve=lambda _: "no")(hold)()
    watch.tool(approve=approve)(hold)()
    assert seen == [("paid", "paid"), ("sent", "sent"), "held"]


def test_a_change_that_keeps_differing_is_refused_until_it_is_declared(watch, connection, order, refunds):
    def refer():
        values = (order, uuid.uuid4().hex[:8])
        connection.execute("INSERT INTO refunds (order_id, amount, reference) VALUES (%s, 1, %s)", values)
        connection.commit()

    with pytest.raises(WriteBlocked, match="generated"):
        watch.tool(approve=lambda _: True)(refer)()
    watch.tool(approve=lambda _: True, generated=["refunds.reference"])(refer)()
    assert refunds() == [1]


def test_a_rule_has_the_call_wait_for_the_monitor_s_approver(watch, judged, decide, database_url, order, refunds):
    answers = iter([("declined", "Too much."), ("approved", "Fine.")])

    def on_waiting(approval):
        decision, note = next(answers)
        decide(approval, decision, note=note)

    @watch.tool(approve=lambda _: True, on_waiting=on_waiting)
    async def refund(order_id, amount):
        async with await psycopg.AsyncConnection.connect(database_url) as db:
            await db.execute("INSERT INTO refunds (order_id, amount) VALUES (%s, %s)", (order_id, amount))

    with watch.run() as run:
        with pytest.raises(WriteDeclined, match="Too much."):
            asyncio.run(refund(order, 900))
        asyncio.run(refund(order, 600))
    verdict, evidence = judged(run)
    assert (refunds(), verdict["findings"]) == ([600], [])
    assert [call["gate"]["outcome"] for call in evidence["calls"]] == ["declined", "allowed"]


def test_an_approved_call_commits_once_in_any_process(watch, decide, database_url, order, refunds):
    def process():
        @Writewatch("support").tool(approve=True, pause=True)
        def pay(order_id, tool_call_id):
            with psycopg.connect(database_url) as db:
                db.execute("INSERT INTO refunds (order_id, amount) VALUES (%s, 5)", (order_id,))

        return pay

    approval = pending(process(), order, "call-1")
    assert pending(process(), order, "call-1")["id"] == approval["id"]
    decide(approval)
    assert watch.wait_for_approval(approval)["state"] == "approved"
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(process(), order, "call-1") for _ in range(4)]
    assert sorted(type(call.exception()).__name__ for call in calls) == ["NoneType", *["WriteRepeated"] * 3]
    with pytest.raises(WriteRepeated):
        process()(order, "call-1")
    assert refunds() == [5]


def test_a_call_with_no_id_needs_a_new_approval_each_time(watch, decide, insert, order, refunds):
    pay = watch.tool(approve=True, pause=True)(insert)
    decide(first := pending(pay, order, 5))
    pay(order, 5)
    assert (pending(pay, order, 5)["id"] != first["id"], refunds()) == (True, [5])


def test_an_approval_expires(watch, insert, order, refunds):
    with pytest.raises(WriteDeclined, match="in time"):
        watch.tool(approve=True, fail_open=True, expires_in=0.2)(insert)(order, 5)
    assert refunds() == []


def test_langgraph_pauses_until_the_monitor_s_approver_agrees(watch, judged, decide, insert, order, refunds):
    @tool
    @watch.tool(gate=True, pause=interrupt)
    def refund(order_id: int, amount: int, runtime: ToolRuntime) -> str:
        """Refund an order."""
        return insert(order_id, min(amount, 600))

    def ask(amount):
        call = {"name": "refund", "args": {"order_id": order, "amount": amount}, "id": f"call-{amount}"}
        return graph.invoke({"messages": [AIMessage("", tool_calls=[call])]}, config)

    tools = ToolNode([refund], handle_tool_errors=GateError)
    builder = StateGraph(MessagesState).add_node("tools", tools).set_entry_point("tools")
    graph, config = builder.compile(InMemorySaver()), {"configurable": {"thread_id": "1"}}
    with watch.run(f"graph-{order}") as run:
        assert "should have 700" in ask(700)["messages"][-1].content
        approval = ask(600)["__interrupt__"][0].value
        assert graph.invoke(Command(resume=True), config)["__interrupt__"][0].value["id"] == approval["id"]
        assert refunds() == []
        decide(approval)
        assert graph.invoke(Command(resume=True), config)["messages"][-1].content == "done"
    verdict, evidence = judged(run)
    assert (refunds(), verdict["verdict"]) == ([600], "pass")
    assert [call["gate"]["outcome"] for call in evidence["calls"]] == ["blocked", "waiting", "waiting", "allowed"]
