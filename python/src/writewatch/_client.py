"""Wraps runs and tools."""

import functools
import inspect
import os
import uuid
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypeVar, cast

from opentelemetry.context import Context
from opentelemetry.trace import Span, StatusCode, format_span_id, format_trace_id, set_span_in_context

from ._awaiting import run_sync
from ._call import Call, after_commit_hooks, current_call, now_ms
from ._context import Scope, Steps, holding, marker
from ._delivery import Delivery
from ._errors import GateError, WritePending, code_of, explain, first_of
from ._gate.monitor import Monitor
from ._history import Histories
from ._json import to_json, to_text
from ._options import Approve, GateOptions, Isolation, OfApproval
from ._run import VERIFIES, Run, current_run
from ._snapshot import Snapshot

Tool = TypeVar("Tool", bound=Callable[..., Any])

# What a method or a framework hands to a tool, and the model did not.
_NOT_ARGUMENTS = ("self", "cls", "config", "runtime", "run_manager", "callbacks")
# What LangGraph, Pydantic AI and Strands raise in a tool that waits for a person.
_PAUSES = {"GraphInterrupt", "CallDeferred", "ApprovalRequired", "InterruptException"}
_MAX_ERROR_LENGTH = 2000
_TIMEOUT_SECONDS = 5


class Writewatch:
    def __init__(
        self,
        agent: str,
        *,
        version: str | None = None,
        url: str | None = None,
        token: str | None = None,
        explain_errors: bool = False,
    ) -> None:
        """`url` and `token` default to WRITEWATCH_URL (else http://127.0.0.1:4318) and WRITEWATCH_TOKEN.

        `explain_errors` has the errors of ungated tools, too, say whether they are worth another try.
        """
        url = url or os.environ.get("WRITEWATCH_URL") or "http://127.0.0.1:4318"
        token = token or os.environ.get("WRITEWATCH_TOKEN")
        self._agent = agent
        self._version = version
        self._explain_errors = explain_errors
        self._verifies = False
        self._histories = Histories()
        self._has_gate = False
        self._identity = {"writewatch.agent.name": agent, **({"gen_ai.agent.version": version} if version else {})}
        self._delivery = Delivery(url, {"authorization": f"Bearer {token.strip()}"} if token else {}, agent)
        self._tracer = self._delivery.provider.get_tracer("writewatch")

    def run(
        self, id: str | None = None, *, expect: Mapping[str, Any] | None = None, verifies: bool | None = None
    ) -> Scope[Run]:
        """Covers an agent's task, in sync or async code. At its end, the monitor is told which calls it made.

        `verifies` says from its first call that it will call `verify`. Default: whether an earlier run did.
        """

        def steps() -> Steps[Run]:
            run_id = id or str(uuid.uuid4())
            identity = {**self._identity, "writewatch.run.id": run_id}
            span = self._start_span("invoke_agent", self._agent, identity, None)
            run = Run(run_id, self._agent, span, identity, self._delivery)
            if id:
                run._is_named, run._history = True, self._histories.of(id)
            if expect is not None:
                run.expect(expect)
            if self._verifies if verifies is None else verifies:
                run._will_verify()
            with holding(current_run, run):
                error = yield run
            self._verifies |= VERIFIES in run._identity
            span.set_attribute("writewatch.run.calls", to_json(list(run._calls)) or "")
            span.set_attributes(run._conversation.attributes())
            _end(span, error)

        return Scope(steps)

    def tool(
        self,
        name: str | None = None,
        *,
        read_only: bool = False,
        marked: bool = True,
        omit: Collection[str] = _NOT_ARGUMENTS,
        gate: bool | Literal["shadow"] | None = None,
        fail_open: bool = False,
        approve: Approve = False,
        pause: bool | OfApproval = False,
        on_waiting: OfApproval | None = None,
        expires_in: float | None = None,
        key: Callable[..., str | None] | None = None,
        generated: Collection[str] = (),
        isolation: Isolation | None = None,
        timeout: float = _TIMEOUT_SECONDS,
        explain_errors: bool | None = None,
    ) -> Callable[[Tool], Tool]:
        """Decorates a tool's function, sync or async, beneath the framework's own decorator.

        `marked` says that its writes carry a marker, which makes a missing write a finding.
        `omit` names the parameters that are not recorded.
        `gate` has its writes judged before they commit. docs/python-gate.md explains the options from there on.
        """
        options = GateOptions(
            gate, fail_open, approve, pause, on_waiting, expires_in, key, generated, isolation, timeout
        )
        by_default = self._explain_errors or (options.is_on and not options.shadow)
        explains = by_default if explain_errors is None else explain_errors

        def decorate(function: Tool) -> Tool:
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise TypeError(f"{function.__name__} is a generator, whose body would run outside its call")
            signature = inspect.signature(function)
            flags = {"writewatch.call.marked": marked, "writewatch.call.read_only": read_only}

            def call_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope[Call]:
                described: dict[str, str | bool] = {**flags, **_describe(signature, omit, args, kwargs)}
                return Scope(lambda: self._call(name or function.__name__, described))

            is_async = inspect.iscoroutinefunction(function)
            if not is_async and any(inspect.iscoroutinefunction(given) for given in (approve, pause, on_waiting)):
                raise TypeError(f"{function.__name__} is sync, so the functions in its options must be too")
            tool_gate = None
            if options.is_on:
                from ._gate.call import Gate

                tool_gate, self._has_gate = Gate(self._agent, self._version, self._delivery, options, is_async), True

            async def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
                async def body() -> Any:
                    return await function(*args, **kwargs) if is_async else function(*args, **kwargs)

                scope = call_of(args, kwargs)
                try:
                    with scope as call:
                        if tool_gate:
                            result = await tool_gate.run(call, key(*args, **kwargs) if key else call.tool_call_id, body)
                        else:
                            result = await body()
                        call.result = to_json(result)
                        return result
                except Exception as error:
                    if explains and call.error and not isinstance(error, GateError):
                        await explain(error, self._delivery, {"agent": self._agent, "call": call.describe()}, is_async)
                    raise

            @functools.wraps(function)
            def watched(*args: Any, **kwargs: Any) -> Any:
                if tool_gate or explains:
                    return run_sync(run(args, kwargs))
                # Not through a coroutine, which would turn the tool's StopIteration into another error.
                with call_of(args, kwargs) as call:
                    result = function(*args, **kwargs)
                    call.result = to_json(result)
                    return result

            @functools.wraps(function)
            async def awaited(*args: Any, **kwargs: Any) -> Any:
                return await run(args, kwargs)

            return cast(Tool, awaited if is_async else watched)

        return decorate

    def after_commit(self, hook: Callable[[], object]) -> Any:
        """In a gated tool: runs `hook` once the call has committed, and never for a dry run or a blocked call.

        Anywhere else it runs `hook` at once, and returns what that does.
        """
        hooks = after_commit_hooks.get()
        if hooks is None:
            return hook()
        hooks.append(hook)
        return None

    def wait_for_approval(self, approval: Mapping[str, Any]) -> dict[str, Any]:
        """Gives the `approval` of a `WritePending` once it is decided or has expired."""
        return run_sync(Monitor(self._delivery, False, _TIMEOUT_SECONDS).wait_for_approval(dict(approval)))

    async def await_for_approval(self, approval: Mapping[str, Any]) -> dict[str, Any]:
        """`wait_for_approval`, without blocking the event loop."""
        return await Monitor(self._delivery, True, _TIMEOUT_SECONDS).wait_for_approval(dict(approval))

    def snapshot(self, table: str, before: object) -> Snapshot:
        """Inside a tool, before it writes to another system: the record as it is, or None. Then call `after`."""
        return Snapshot(self._delivery, table, before)

    def shutdown(self) -> None:
        """Sends what is waiting, and stops. That also happens when the process exits."""
        self._delivery.provider.shutdown()

    def _call(self, tool: str, described: Mapping[str, str | bool]) -> Steps[Call]:
        run = current_run.get()
        identity = run._identity if run else self._identity
        attributes: dict[str, str | bool] = {**identity, **described, "gen_ai.tool.name": tool}
        span = self._start_span("execute_tool", tool, attributes, set_span_in_context(run._span) if run else None)
        ids = span.get_span_context()
        args, call_id = (cast(str | None, described.get(f"gen_ai.tool.call.{part}")) for part in ("arguments", "id"))
        read_only = bool(described["writewatch.call.read_only"])
        call = Call(format_trace_id(ids.trace_id), format_span_id(ids.span_id), tool, args, call_id, read_only)
        calls = run._calls if run else {}
        calls[call.span_id] = False
        if run:
            run._history.started.add(call.span_id)
        with holding(current_call, call), holding(marker, f"00-{call.trace_id}-{call.span_id}-01"):
            error = yield call

        kinds = {kind.__name__ for kind in type(error).__mro__}
        if kinds & _PAUSES or isinstance(error, WritePending):
            call.paused, call.result = True, None
            span.set_attribute("writewatch.call.paused", True)
            error = None
        elif error is not None and "ParentCommand" in kinds and error.args:
            # LangGraph raises a tool's Command to hand it to the parent graph.
            call.result, error = to_json(error.args[0]), None
        if error is not None:
            call.result, call.error, call.error_code = None, _text_of(error), code_of(error)
        call.end_ms = now_ms()
        if run and self._has_gate:
            run._history.add(call)
        elif run:
            # A process with no gated tool keeps no arguments or results.
            run._history.forget()
        calls[call.span_id] = True
        content = {
            "gen_ai.tool.call.result": call.result,
            "writewatch.call.gate": to_json(call.gate) if call.gate else None,
            "writewatch.call.snapshots": to_json(call.snapshots) if call.snapshots else None,
        }
        span.set_attributes({key: value for key, value in content.items() if value is not None})
        if call.missed_marker:
            span.set_attributes({"writewatch.call.marked": False, "writewatch.call.missed_marker": True})
        _end(span, error)

    def _start_span(
        self, operation: str, subject: str, attributes: Mapping[str, str | bool], parent: Context | None
    ) -> Span:
        # It joins the application's trace, and is never made current: the application's backend does not get it.
        return self._tracer.start_span(
            f"{operation} {subject}", parent, attributes={**attributes, "gen_ai.operation.name": operation}
        )


def _end(span: Span, error: BaseException | None) -> None:
    if error is not None:
        span.set_status(StatusCode.ERROR, _text_of(error))
        span.set_attribute("error.type", code_of(error))
    span.end()


def _text_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {to_text(error, _MAX_ERROR_LENGTH)}"


def _describe(
    signature: inspect.Signature, omit: Collection[str], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, str]:
    """A call's arguments, and the model's id for it where a framework passes that."""
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError:
        # The tool is about to raise the same.
        return {}
    bound.apply_defaults()
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        named.update(value if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD else {name: value})
    call_id = named.get("tool_call_id")
    for name, value in list(named.items()):
        is_injected = type(value).__name__.endswith(("Context", "Runtime"))
        if is_injected and (found := first_of(value, "tool_call_id", "function_call_id")):
            call_id = found
            del named[name]
    described = {
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.call.arguments": to_json({name: value for name, value in named.items() if name not in omit}),
    }
    return {key: value for key, value in described.items() if isinstance(value, str)}
