"""One call of a tool."""

import json
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


def now_ms() -> float:
    return time.time_ns() / 1e6


@dataclass
class Call:
    trace_id: str
    span_id: str
    tool: str
    args: str | None
    """As JSON, as `result` is."""
    tool_call_id: str | None
    read_only: bool
    start_ms: float = field(default_factory=now_ms)
    end_ms: float | None = None
    result: str | None = None
    error: str | None = None
    error_code: str | None = None
    paused: bool = False
    missed_marker: bool = False
    """Some of its writes went out with no marker."""
    snapshots: list[str] = field(default_factory=list)
    gate: dict[str, Any] | None = None
    changes: list[dict[str, Any]] | None = None
    """All that it committed, where the gate saw that."""
    refuse: Callable[[str], None] | None = None
    """Of a gated call that is not in shadow mode. It stops the call for the given reason, and raises."""

    def describe(self) -> dict[str, Any]:
        """As the monitor's routes take a call."""
        ok = self.error is None and not self.paused
        fields = {
            "id": self.span_id,
            "traceId": self.trace_id,
            "tool": self.tool,
            "ok": ok,
            "error": self.error,
            "errorCode": self.error_code,
            "paused": self.paused,
            "toolCallId": self.tool_call_id,
            "startMs": self.start_ms,
            "endMs": self.end_ms or now_ms(),
            "marked": self.changes is not None,
            "readOnly": self.read_only,
            "snapshots": self.snapshots or None,
            "gate": self.gate,
        }
        content = {"args": self.args, "result": self.result if ok else None}
        return {
            **{name: value for name, value in fields.items() if value is not None},
            **{name: json.loads(text) for name, text in content.items() if text is not None},
        }


current_call: ContextVar[Call | None] = ContextVar("writewatch.call", default=None)
after_commit_hooks: ContextVar[list[Callable[[], object]] | None] = ContextVar("writewatch.hooks", default=None)
