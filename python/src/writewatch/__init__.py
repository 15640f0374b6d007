"""What a Python agent, or a service behind its tools, imports. Each driver has a module of its own."""

from ._client import Writewatch
from ._context import headers, marker_sql, resume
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
    "resume",
]
