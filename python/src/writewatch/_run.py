"""One run of an agent."""

import asyncio
import time
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

from opentelemetry.trace import Span, format_trace_id

from ._delivery import Delivery
from ._json import to_json

_MAX_REPLY_LENGTH = 16_000
_MAX_VERIFY_SECONDS = 60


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
        self._identity = identity
        self._delivery = delivery
        self._calls: dict[str, bool] = {}  # Span id to whether the call has ended.
        self._expectation: Mapping[str, Any] | None = None

    def expect(self, expectation: Mapping[str, Any]) -> None:
        """Sets the changes that the run must make: `{"changes": [{"table", "op", "key", "after"}]}`."""
        self._expectation = expectation
        # One that cannot be written must still show, or the run could pass without it.
        self._span.set_attribute("writewatch.run.expectation", to_json(expectation) or "null")

    def reply(self, text: str) -> None:
        """Records what the agent said last."""
        self._span.set_attribute("writewatch.run.reply", text[:_MAX_REPLY_LENGTH])

    def verify(self, timeout: float = 5) -> Verification:
        """Judges the calls that have ended, as if the run ended now. It never raises."""
        timeout = min(timeout, _MAX_VERIFY_SECONDS)
        started = time.monotonic()
        request = {
            "traceId": self.trace_id,
            "runId": self.id,
            "agent": self._agent,
            "calls": [span_id for span_id, ended in self._calls.copy().items() if ended],
            "timeoutMs": max(int(timeout * 1000), 1),
            **({} if self._expectation is None else {"expectation": self._expectation}),
        }
        try:
            # The monitor waits for the calls' spans, which are on their way.
            reply = self._delivery.post("/api/v1/verify", to_json(request) or "", timeout)
            return Verification(reply["verdict"], reply["findings"], reply["reasons"], reply["advice"])
        except Exception as error:
            reason = f"The check could not be made: {error}, after {time.monotonic() - started:.1f} seconds."
            advice = f"{reason} The changes are not confirmed. Do not repeat a write because of this."
            return Verification("inconclusive", [], [reason], advice)

    async def averify(self, timeout: float = 5) -> Verification:
        """`verify`, without blocking the event loop."""
        return await asyncio.to_thread(self.verify, timeout)


current_run: ContextVar[Run | None] = ContextVar("writewatch.run", default=None)
