import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

import writewatch


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


@pytest.fixture(scope="module")
def service():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "services:app", "--fd", str(listener.fileno()), "--no-access-log"]
        process = subprocess.Popen(command, cwd=Path(__file__).parent, pass_fds=[listener.fileno()])
        yield httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60)
        process.kill()


@pytest.fixture
def handle(watch, service):
    @tool
    @watch.tool()
    def create_refund(order_id: int, amount: str) -> dict:
        """Refund an order."""
        return service.post(
            f"/orders/{order_id}/refunds", params={"amount": amount}, headers=writewatch.headers()
        ).json()

    @tool
    @watch.tool()
    def update_case(case_id: int, status: str) -> str:
        """Set a help-desk case's status."""
        snapshot = watch.snapshot("cases", service.get(f"/cases/{case_id}").json())
        try:
            service.put(f"/cases/{case_id}", params={"status": status}).raise_for_status()
        finally:
            snapshot.after({"id": case_id}, service.get(f"/cases/{case_id}").json())
        return "OK"

    def handle(*calls):
        """The model makes all its calls at once, and then answers."""
        tool_calls = [{"name": name, "args": args, "id": f"call-{at}"} for at, (name, args) in enumerate(calls)]
        model = ScriptedModel(messages=iter([AIMessage("", tool_calls=tool_calls), AIMessage("Done.")]))
        with watch.run() as run:
            state = create_agent(model, [create_refund, update_case]).invoke({"messages": [("user", "Help.")]})
            run.reply(state["messages"][-1].content)
            return run, run.verify(timeout=60)

    return handle


def test_parallel_calls_through_the_service_are_each_given_their_own_rows(handle, judged):
    refunds = [("create_refund", {"order_id": order, "amount": f"{order}.50"}) for order in range(1, 7)]
    run, check = handle(*refunds, ("update_case", {"case_id": 1, "status": "solved"}))
    verdict, evidence = judged(run)
    assert (check.verdict, verdict["verdict"]) == ("pass", "pass")
    assert (evidence["run"]["agentVersion"], evidence["run"]["reply"]) == ("2.1", "Done.")
    asked = {call["id"]: call["args"].get("order_id") for call in evidence["calls"]}
    written = [
        (change["after"]["order_id"], asked[change["call"]])
        for change in evidence["changes"]
        if change["table"] == "refunds"
    ]
    assert sorted(written) == [(order, order) for order in range(1, 7)]


def test_silent_wrong_writes_of_the_service_and_of_the_help_desk_are_caught(handle, judged):
    run, check = handle(
        ("create_refund", {"order_id": 9, "amount": "250"}), ("update_case", {"case_id": 2, "status": "done"})
    )
    verdict, _ = judged(run)
    assert verdict["silent"]
    found = {(finding["kind"], finding["table"]) for finding in verdict["findings"]}
    assert found == {("wrong_value", "refunds"), ("missing_effect", "cases")}
    assert check.verdict == "fail"
    assert "250" in check.advice
