"""Asks a person about a dry run. No transaction is open meanwhile."""

import hashlib
import json
import time
from dataclasses import asdict, dataclass
from typing import Any

from .._awaiting import resolved
from .._errors import WriteDeclined, WritePending, unjudged
from .._options import GateOptions, Preview
from .monitor import Monitor

MAX_APPROVAL_ROWS = 1000


@dataclass(frozen=True)
class Consent:
    digest: str
    """Of the only change that may commit."""
    reasons: list[dict[str, str]]
    approval_id: str | None = None


def sha256(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


async def ask_function(approve: Any, preview: Preview, digest: str) -> Consent:
    # A text such as "no" is true to Python.
    if await resolved(approve(preview)) is not True:
        raise _declined(preview.tool, None)
    return Consent(digest, preview.reasons)


async def ask_monitor(
    monitor: Monitor, options: GateOptions, preview: Preview, digest: str, about: dict[str, Any], may_renew: bool
) -> Consent:
    """`about` has the request's key and ids. Without `may_renew`, an approval that is over is the call's last word."""
    if len(preview.changes) > MAX_APPROVAL_ROWS:
        raise unjudged(preview.tool, f"It needs approval, which covers {MAX_APPROVAL_ROWS} rows at most.")
    request = {name: value for name, value in {**asdict(preview), **about}.items() if value is not None}
    approval = await monitor.request_approval(request)
    is_over = approval["state"] == "expired" or (
        approval["state"] == "declined" and approval["expiresAtMs"] < time.time() * 1000
    )
    if is_over and may_renew:
        approval = await monitor.request_approval({**request, "replaces": approval["id"]})
    while approval["state"] == "pending":
        if options.pause is True:
            message = f"The call to {preview.tool} is waiting for a person's approval, and has changed nothing yet."
            raise WritePending(f"{message} Tell the user so, and do not try another way.", approval=approval)
        if options.pause:
            # What it returns is no decision: LangGraph's `interrupt` hands back whatever the graph was resumed with.
            await resolved(options.pause({**approval, "tool": preview.tool}))
        approval = await monitor.watch_approval(approval, wait=not options.pause)
    if approval["state"] != "approved":
        raise _declined(preview.tool, approval)
    return Consent(digest, preview.reasons, approval["id"])


def _declined(tool: str, approval: dict[str, Any] | None) -> WriteDeclined:
    is_expired = approval and approval["state"] == "expired"
    what = f"The approval of the call to {tool} expired" if is_expired else f"A person declined the call to {tool}"
    note = f" Their note: {approval['note']}" if approval and approval.get("note") else ""
    message = f"{what}, so nothing was changed. Do not repeat it or try another way: tell the user.{note}"
    return WriteDeclined(message, approval=approval)
