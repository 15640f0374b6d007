"""What is sent, as a proxy in front of the monitor sees it."""

import dataclasses
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import TypedDict

import pytest
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import ParentCommand
from langgraph.graph import StateGraph
from langgraph.types import Command, interrupt
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from writewatch import Writewatch

RESULT = "gen_ai.tool.call.result"


class Proxy(BaseHTTPRequestHandler):
    def do_POST(self):
        size, status = int(self.headers["content-length"]), self.server.status
        if size > 100_000 and self.server.hangs_up:
            return
        body = self.rfile.read(size)
        if size > 100_000:
            status = 413
        elif self.path.endswith("/verify"):
            self.server.questions.append(json.loads(body))
        else:
            for span in ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans:
                values = {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in span.attributes}
                self.server.spans.append({**values, "failed": span.status.code == 2})
        self.send_response(status, "card 4242")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy():
    with HTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.spans, server.questions, server.status, server.hangs_up = [], [], 200, False
        server.watch = Writewatch("support", url=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("hangs_up", [False, True])
def test_a_batch_over_the_limit_is_split_and_one_huge_span_goes_bare(proxy, hangs_up):
    proxy.hangs_up = hangs_up
    lengths = [30_000] * 10 + [200_000, 5]
    for length in lengths:
        proxy.watch.tool("text")(lambda length: "x" * length)(length)
    proxy.watch.shutdown()
    assert [json.loads(span["gen_ai.tool.call.arguments"])["length"] for span in proxy.spans] == lengths
    assert [RESULT in span for span in proxy.spans] == [length < 100_000 for length in lengths]


def test_the_log_has_no_value(proxy, caplog):
    class Card:
        def model_dump(self, mode):
            raise ValueError("card 4242")

    proxy.status = 400
    proxy.watch.tool("echo")(lambda value: value)(Card())
    proxy.watch.shutdown()
    assert set(caplog.messages) == {
        "A value could not be recorded: ValueError",
        "Spans could not be sent: the monitor answered 400",
    }


def test_what_a_tool_returns_and_raises_is_untouched(proxy):
    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        code: str

        def __str__(self):
            raise RuntimeError("no text")

    @proxy.watch.tool()
    def fail(error):
        raise error

    message = ToolMessage("no such order", status="error", tool_call_id="c")
    command = Command(update={"messages": [message]})
    for value in (message, command):
        assert proxy.watch.tool("give")(lambda given=value: given)() is value
    for error in (ParentCommand(command), Frozen("locked"), StopIteration(), ValueError("\ud800")):
        with pytest.raises(type(error)) as raised, proxy.watch.run():
            fail(error)
        assert raised.value is error
    proxy.watch.shutdown()
    calls = [span for span in proxy.spans if "gen_ai.tool.name" in span]
    sent = [json.loads(call[RESULT]) for call in calls[:3]]
    assert {"type": "tool", "status": "error", "content": "no such order"}.items() <= sent[0].items()
    assert sent[1]["update"] == sent[2]["update"] == {"messages": [sent[0]]}
    assert [call.get("error.type") for call in calls] == [None, None, None, "locked", "StopIteration", "ValueError"]


def test_an_interrupt_is_a_pause(proxy):
    class State(TypedDict):
        answer: str

    @proxy.watch.tool()
    def ask(tool_call_id):
        return interrupt("Sure?")

    graph = StateGraph(State).add_node("ask", lambda _: {"answer": ask("c")}).set_entry_point("ask")
    agent, config = graph.compile(InMemorySaver()), {"configurable": {"thread_id": "t"}}
    assert agent.invoke({"answer": ""}, config)["__interrupt__"][0].value == "Sure?"
    assert agent.invoke(Command(resume="yes"), config) == {"answer": "yes"}
    proxy.watch.shutdown()
    seen = [(span["failed"], span.get("writewatch.call.paused"), span["gen_ai.tool.call.id"]) for span in proxy.spans]
    assert seen == [(False, True, "c"), (False, None, "c")]


def test_messages_reach_verify_and_the_newest_reach_the_span(proxy):
    tool = proxy.watch.tool("t")(lambda: 1)
    with proxy.watch.run() as run:
        tool()
        run.message("user", "Refund it.")
        run.verify(reply="Refunded.")
    with proxy.watch.run() as run:
        tool()
        for n in range(205):
            run.message("user", str(n))
    proxy.watch.shutdown()
    assert proxy.questions[0]["reply"] == "Refunded."
    assert proxy.questions[0]["messages"] == [{"role": "user", "text": "Refund it.", "afterCalls": 1}]
    assert [span.get("writewatch.run.verifies") for span in proxy.spans] == [None, True, True, True]
    messages = json.loads(proxy.spans[-1]["writewatch.run.messages"])
    assert (len(messages), messages[0]["text"], proxy.spans[-1]["writewatch.run.messages_cut"]) == (200, "5", True)
