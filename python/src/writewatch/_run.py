"""One run of an agent."""

import asyncio
import time
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

from opentelemetry.trace import Span, format_trace_id

from ._conversation import MAX_MESSAGE_LENGTH, Conversation
from ._delivery import Delivery
from ._history import History
from ._json import to_json, to_text

_MAX_VERIFY_SECONDS = 60
VERIFIES = "writewatch.run.verifies"


@dataclass(frozen=True)
class Verification:
    verdict: Literal["pass", "fail", "inconclusive", "unchecked"]
    findings: list[dict[str, Any]]
    reasons: list[str]
    advice: str
    """All of the above as a few sentences for a model to act on."""


class Run:
    def __init__(self, id: str, agent: str, span: Span, identity: Mapping[str, str], delivery: Delivery) -> None:
        self.id = id
        self.trace_id = format_trace_id(span.get_span_context().trace_id)
        self._agent = agent
        self._span = span
        self._identity: dict[str, str | bool] = dict(identity)
        self._delivery = delivery
        self._calls: dict[str, bool] = {}  # Span id to whether the call has ended.
        self._expectation: Mapping[str, Any] | None = None
        self._reply: str | None = None
        self._conversation = Conversation()
        self._history = History()
        self._is_named = False

    def expect(self, expectation: Mapping[str, Any]) -> None:
        """Sets the changes that the run must make: `{"changes": [{"table", "op", "key", "after"}]}`."""
        self._expectation = expectation
        # One that cannot be written must still show, or the run could pass without it.
        self._span.set_attribute("writewatch.run.expectation", to_json(expectation) or "null")

    def reply(self, text: str) -> None:
        """Records what the agent said last."""
        self._reply = to_text(text, MAX_MESSAGE_LENGTH)
        self._span.set_attribute("writewatch.run.reply", self._reply)

    def message(self, role: Literal["user", "assistant"], text: str) -> None:
        """Records a turn of the conversation, at this place among the calls. The reply counts as the last one."""
        self._conversation.add(role, text, len(self._calls))

    def verify(self, timeout: float = 5, *, reply: str | None = None) -> Verification:
        """Judges the calls that have ended, as if the run ended now with `reply`. It never raises."""
        self._will_verify()
        reply = self._reply if reply is None else to_text(reply, MAX_MESSAGE_LENGTH)
        messages = self._conversation.messages()
        timeout = min(timeout, _MAX_VERIFY_SECONDS)
        started = time.monotonic()
        request = {
            "traceId": self.trace_id,
            "runId": self.id,
            "agent": self._agent,
            "calls": [span_id for span_id, ended in self._calls.copy().items() if ended],
            "timeoutMs": max(int(timeout * 1000), 1),
            **({} if self._expectation is None else {"expectation": self._expectation}),
            **({} if reply is None else {"reply": reply}),
            **({"messages": messages} if messages else {}),
        }
        try:
            # The monitor waits for the calls' spans, which are on their way.
            answer = self._delivery.post("/api/v1/verify", to_json(request) or "", timeout)
            return Verification(answer["verdict"], answer["findings"], answer["reasons"], answer["advice"])
        except Exception as error:
            reason = f"The check could not be made: {error}, after {time.monotonic() - started:.1f} seconds."
            advice = f"{reason} The changes are not confirmed. Do not repeat a write because of this."
            return Verification("inconclusive", [], [reason], advice)

    async def averify(self, timeout: float = 5, *, reply: str | None = None) -> Verification:
        """`verify`, without blocking the event loop."""
        return await asyncio.to_thread(self.verify, timeout, reply=reply)

    def _will_verify(self) -> None:
        self._identity[VERIFIES] = True
        self._span.set_attribute(VERIFIES, True)


current_run: ContextVar[Run | None] = ContextVar("writewatch.run", default=None)
