"""A gated call from start to end: run, judge, and commit, or roll back and perhaps ask a person and run again."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg

from .._awaiting import resolved
from .._call import Call, after_commit_hooks
from .._context import holding
from .._delivery import Delivery
from .._errors import GateError, WriteBlocked, WriteDeclined, WritePending, WriteRepeated, unjudged
from .._hold import current_session
from .._json import cause_of, log, to_json
from .._options import GateOptions, Preview
from .._run import Run, current_run
from . import hooks
from .consent import Consent, obtain, sha256
from .monitor import Monitor, NoAnswer
from .session import Session

# Each try after the second follows a change that differed from the approved one.
_MAX_TRIES = 5
# More would make a span too large to send.
_MAX_RECORDED_FINDINGS = 20
_ROW_CHANGE = ("table", "op", "key", "before", "after")


@dataclass
class Gate:
    """Of one tool."""

    agent: str
    version: str | None
    delivery: Delivery
    options: GateOptions
    is_async: bool
    has_needed_approval: bool = field(default=False, init=False)
    """From then on it does not fail open, since only the monitor can tell which calls a rule holds back."""

    def __post_init__(self) -> None:
        hooks.install()

    async def run(self, call: Call, name: str | None, body: Callable[[], Awaitable[Any]]) -> Any:
        """`name` tells this call from another with the same arguments."""
        outer: Session | None = current_session.get()
        if outer and not (outer.is_over or outer.ungated):
            if self.options.shadow:
                return await body()
            await outer.refuse("It called another gated tool, and the gate judges one call at a time.")
        try:
            return await _GatedCall(self, call, name, body).run()
        except GateError as error:
            call.gate = {"outcome": _outcome_of(error), "findings": error.findings[:_MAX_RECORDED_FINDINGS]}
            if error.approval:
                call.gate["approval"] = error.approval["id"]
            raise


def _outcome_of(error: GateError) -> str:
    if isinstance(error, WritePending):
        return "waiting"
    if isinstance(error, WriteDeclined | WriteRepeated):
        return "declined"
    return "blocked" if error.findings else "inconclusive"


@dataclass(frozen=True)
class _Done:
    result: Any
    is_committed: bool = True


class _GatedCall:
    def __init__(self, gate: Gate, call: Call, name: str | None, body: Callable[[], Awaitable[Any]]) -> None:
        self._gate = gate
        self._options = options = gate.options
        self._call = call
        self._body = body
        self._monitor = Monitor(gate.delivery, gate.is_async, options.timeout)
        self._run: Run | None = current_run.get()
        self._args = json.loads(call.args) if call.args else None
        run_id = self._run.id if self._run and self._run._is_named else None
        self._identity = sha256(gate.agent, call.tool, self._args, name and str(name), run_id)
        # With no name, the same arguments again may be a new request, which a person may approve again.
        self._once = self._identity if name and not options.shadow else None

    async def run(self) -> Any:
        consent: Consent | None = None
        ruling: dict[str, Any] = {}
        for tries in range(1, _MAX_TRIES + 1):
            used_up = None
            try:
                with holding(after_commit_hooks, later := list[Callable[[], object]]()):
                    outcome = await self._try(consent)
            except WriteRepeated:
                if self._once or not consent:
                    raise
                used_up, outcome = consent.approval_id, ruling
            if isinstance(outcome, _Done):
                await _run_hooks(later if outcome.is_committed else [], self._gate.is_async)
                return outcome.result
            ruling = outcome
            if tries < _MAX_TRIES:
                consent = await self._ask(ruling, used_up)
        reason = "It made another change than the approved one each time. Name such columns in `generated`."
        raise unjudged(self._call.tool, reason)

    async def _try(self, consent: Consent | None) -> _Done | dict[str, Any]:
        """Commits, raises, or rolls back and gives the ruling that a person must see."""
        call, options = self._call, self._options
        claims = [token for token in (consent.approval_id, self._once) if token] if consent else []
        session = Session(call.tool, call, options, self._gate.is_async, claims, self._once)
        with holding(current_session, session):
            try:
                result = await self._run_tool(session)
                await session.finish()
                ruling = await self._judge(session, consent)
                if ruling and ruling.get("failed"):
                    if options.shadow:
                        await session.step_aside("The tool failed.")
                    return _Done(result, is_committed=options.shadow)
                if ruling and not options.shadow and self._needs_consent(ruling, consent):
                    return ruling
                if session.transaction:
                    is_judged = ruling and ruling["outcome"] == "allow"
                    await session.transaction.commit(ruling["count"] if ruling and is_judged else None)
            except BaseException:
                if options.shadow and not session.ungated:
                    # What the tool has committed would stand with no gate.
                    with suppress(psycopg.Error):
                        await session.step_aside("The tool failed.")
                raise
            finally:
                call.refuse = None
                await session.close()
        findings = [*ruling["findings"], *ruling["wouldBlock"]] if ruling else []
        is_known = ruling and ruling["outcome"] != "inconclusive"
        call.gate = {
            "outcome": "allowed" if is_known else "inconclusive",
            "findings": [{**finding, "shadow": True} for finding in findings[:_MAX_RECORDED_FINDINGS]],
            **({"shadow": True} if options.shadow else {}),
            **({"approval": consent.approval_id} if consent and consent.approval_id else {}),
        }
        call.changes = ruling["changes"] if ruling and ruling["complete"] else None
        return _Done(result)

    async def _run_tool(self, session: Session) -> Any:
        try:
            result = await self._body()
        except Exception as error:
            if session.fault and session.fault is not error:
                raise session.fault from error
            raise
        if inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
            await session.refuse("It gave a generator or an awaitable, whose writes are still to come.")
        self._call.result = to_json(result)
        return result

    async def _judge(self, session: Session, consent: Consent | None) -> dict[str, Any] | None:
        """Raises unless the call may go on. None where it goes on with no ruling."""
        options, tool = self._options, self._call.tool
        must_ask = options.approve or consent or self._gate.has_needed_approval
        try:
            if session.ungated:
                raise NoAnswer(session.ungated)
            ruling = await self._monitor.judge(await self._request(), session.transaction)
        except psycopg.OperationalError:
            if not (session.transaction and session.transaction.connection.closed):
                raise
            raise unjudged(tool, "Its connection was lost.") from None
        except NoAnswer as error:
            if not (session.ungated or options.shadow or (options.fail_open and not must_ask)):
                raise unjudged(tool, str(error)) from None
            log.warning("A call to %s went through unjudged. %s", tool, error)
            return None
        if ruling.get("failed"):
            return ruling
        self._gate.has_needed_approval |= bool(ruling["approvals"])
        may_pass = options.fail_open and (ruling["complete"] or not (must_ask or ruling["approvals"]))
        if options.shadow or ruling["outcome"] == "allow" or (ruling["outcome"] == "inconclusive" and may_pass):
            return ruling
        raise WriteBlocked(ruling["message"], findings=ruling["findings"], reasons=ruling["reasons"])

    async def _request(self) -> dict[str, Any]:
        gate, call, run = self._gate, self._call, self._run
        facts: dict[str, Any] = {"id": run.id if run else call.trace_id, "agent": gate.agent, "startMs": call.start_ms}
        facts["resumed"] = True  # Outside a run, the calls before this one are not known.
        if gate.version:
            facts["agentVersion"] = gate.version
        earlier: list[Call] = []
        if run:
            history = run._history
            if history.is_partial is None and run._is_named:
                known = await self._monitor.earlier_calls(gate.agent, run.id)
                history.is_partial = history.is_partial or not history.started.issuperset(known)
            earlier = sorted(history.calls, key=lambda ended: ended.start_ms)
            facts.update(startMs=history.start_ms, resumed=bool(history.is_partial))
        changes = [change for ended in earlier for change in ended.changes or []]
        messages = run._conversation.messages() if run else []
        return {
            "run": facts,
            "earlier": {"calls": [ended.describe() for ended in earlier], "changes": changes},
            "call": call.describe(),
            "generated": list(self._options.generated),
            **({"messages": messages} if messages else {}),
        }

    def _needs_consent(self, ruling: dict[str, Any], consent: Consent | None) -> bool:
        if consent:
            return consent.digest != ruling["digest"] or bool(ruling["approvals"] and not consent.approval_id)
        return bool(ruling["approvals"] or self._options.approve)

    async def _ask(self, ruling: dict[str, Any], used_up: str | None) -> Consent:
        call, digest = self._call, ruling["digest"]
        changes = [{name: change[name] for name in _ROW_CHANGE} for change in ruling["changes"]]
        preview = Preview(call.tool, self._args, changes, digest)
        about = {
            "key": sha256(self._identity, digest),
            "replaces": used_up,
            "agent": self._gate.agent,
            "runId": self._run.id if self._run else None,
            "traceId": call.trace_id,
            "spanId": call.span_id,
        }
        try:
            return await obtain(call, self._monitor, self._options, preview, ruling["approvals"], about, not self._once)
        except NoAnswer as error:
            raise unjudged(call.tool, f"It needs approval. {error}") from None


async def _run_hooks(later: list[Callable[[], object]], is_async: bool) -> None:
    for hook in later:
        try:
            result = hook()
            await resolved(asyncio.run(result) if asyncio.iscoroutine(result) and not is_async else result)
        except Exception as error:
            # The write has committed. A model that saw an error would make it again.
            log.error("An after-commit hook failed: %s", cause_of(error))
