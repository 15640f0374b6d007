"""What a Python agent, or a service behind its tools, imports. The hooks for Postgres are in `writewatch.postgres`."""

from ._client import Writewatch
from ._context import headers, marker_sql
from ._errors import GateError, WriteBlocked, WriteDeclined, WritePending, WriteRepeated
from ._middleware import AsgiMiddleware, WsgiMiddleware
from ._options import Preview
from ._run import Run, Verification
from ._snapshot import Snapshot

__all__ = [
    "AsgiMiddleware",
    "GateError",
    "Preview",
    "Run",
    "Snapshot",
    "Verification",
    "WriteBlocked",
    "WriteDeclined",
    "WritePending",
    "WriteRepeated",
    "Writewatch",
    "WsgiMiddleware",
    "headers",
    "marker_sql",
]
