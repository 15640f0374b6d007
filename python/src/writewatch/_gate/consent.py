"""Asks a person about a dry run. No transaction is open meanwhile."""

import hashlib
import json
import math
import time
from dataclasses import dataclass
from typing import Any

from .._awaiting import resolved
from .._call import Call
from .._errors import WriteDeclined, WritePending, unjudged
from .._options import GateOptions, Preview
from .monitor import Monitor

_MAX_ROWS = 1000
_MAX_REASONS = 100
_MAX_REASON_LENGTH = 5000


@dataclass(frozen=True)
class Consent:
    digest: str
    """Of the only change that may commit."""
    approval_id: str | None = None


def sha256(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


async def obtain(
    call: Call,
    monitor: Monitor,
    options: GateOptions,
    preview: Preview,
    of_rules: list[dict[str, str]],
    about: dict[str, Any],
    may_renew: bool,
) -> Consent:
    """Returns only with consent. `about` has the request's key and ids.

    Without `may_renew`, an approval that is over is the last word on the call.
    """
    tool = preview.tool
    # A text such as "no" is true to Python.
    if callable(options.approve) and await resolved(options.approve(preview)) is not True:
        raise _declined(tool, None)
    own = [{"rule": "tool", "message": f"Every call of {tool} needs approval."}]
    reasons = [*of_rules, *(own if options.approve and not callable(options.approve) else [])]
    if not reasons:
        return Consent(preview.digest)
    if len(preview.changes) > _MAX_ROWS:
        raise unjudged(tool, f"It needs approval, and changes more than the {_MAX_ROWS} rows that can be shown.")
    fields = {
        **about,
        "tool": tool,
        "args": preview.args,
        "changes": preview.changes,
        "reasons": [{**one, "message": one["message"][:_MAX_REASON_LENGTH]} for one in reasons[:_MAX_REASONS]],
        "expiresInMs": options.expires_in and math.ceil(options.expires_in * 1000),
    }
    request = {name: value for name, value in fields.items() if value is not None}
    approval = await monitor.request_approval(request)
    is_past = approval["expiresAtMs"] < time.time() * 1000
    if may_renew and (approval["state"] == "expired" or (approval["state"] == "declined" and is_past)):
        approval = await monitor.request_approval({**request, "replaces": approval["id"]})
    if approval["state"] == "pending":
        # It stays on the span if the wait ends in a framework's pause, or is cancelled.
        call.gate = {"outcome": "waiting", "approval": approval["id"]}
        approval = await _wait(monitor, options, preview, approval)
        call.gate = None
    if approval["state"] != "approved":
        raise _declined(tool, approval)
    return Consent(preview.digest, approval["id"])


async def _wait(monitor: Monitor, options: GateOptions, preview: Preview, approval: dict[str, Any]) -> dict[str, Any]:
    if callable(options.pause):
        while approval["state"] == "pending":
            # What it returns is no decision: LangGraph's `interrupt` hands back whatever the graph was resumed with.
            await resolved(options.pause(approval))
            approval = await monitor.watch_approval(approval, wait=False)
        return approval
    if options.pause:
        message = (
            f"The call of {preview.tool} is waiting for a person's approval, and nothing has been changed yet. "
            "Tell the user that it is waiting, and do not say that it is done."
        )
        raise WritePending(message, approval=approval, changes=preview.changes)
    if options.on_waiting:
        await resolved(options.on_waiting(approval))
    return await monitor.wait_for_approval(approval)


def _declined(tool: str, approval: dict[str, Any] | None) -> WriteDeclined:
    why = "Nobody approved it in time" if approval and approval["state"] == "expired" else "A person declined it"
    note = f" Their note: {approval['note']!r}." if approval and approval.get("note") else ""
    message = (
        f"The call of {tool} was not carried out, and nothing was changed. {why}.{note} "
        "Do not repeat the call: tell the user that it was not done."
    )
    return WriteDeclined(message, approval=approval)
