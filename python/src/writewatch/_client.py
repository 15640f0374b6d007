"""Wraps runs and tools."""

import functools
import inspect
import os
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from opentelemetry.context import Context
from opentelemetry.trace import Span, StatusCode, format_span_id, format_trace_id, set_span_in_context

from ._context import holding, marker
from ._delivery import Delivery
from ._json import to_json
from ._run import Run, current_run
from ._snapshot import Call, Snapshot, current_call

Tool = TypeVar("Tool", bound=Callable[..., Any])

# What a method or a framework hands to a tool, and the model did not.
_NOT_ARGUMENTS = ("self", "cls", "config", "runtime", "run_manager", "callbacks")


class Writewatch:
    def __init__(
        self, agent: str, *, version: str | None = None, url: str | None = None, token: str | None = None
    ) -> None:
        """`url` and `token` default to WRITEWATCH_URL (else http://127.0.0.1:4318) and WRITEWATCH_TOKEN."""
        url = url or os.environ.get("WRITEWATCH_URL") or "http://127.0.0.1:4318"
        token = token or os.environ.get("WRITEWATCH_TOKEN")
        self._agent = agent
        self._identity = {"writewatch.agent.name": agent, **({"gen_ai.agent.version": version} if version else {})}
        self._delivery = Delivery(url, {"authorization": f"Bearer {token.strip()}"} if token else {}, agent)
        self._tracer = self._delivery.provider.get_tracer("writewatch")

    @contextmanager
    def run(self, id: str | None = None, *, expect: Mapping[str, Any] | None = None) -> Iterator[Run]:
        """Covers an agent's task, in sync or async code. At its end, the monitor is told which calls it made."""
        id = id or str(uuid.uuid4())
        identity = {**self._identity, "writewatch.run.id": id}
        with self._span("invoke_agent", self._agent, identity, None) as span:
            run = Run(id, self._agent, span, identity, self._delivery)
            if expect is not None:
                run.expect(expect)
            try:
                with holding(current_run, run):
                    yield run
            finally:
                span.set_attribute("writewatch.run.calls", to_json(list(run._calls)) or "")

    def tool(
        self,
        name: str | None = None,
        *,
        read_only: bool = False,
        marked: bool = True,
        omit: Collection[str] = _NOT_ARGUMENTS,
    ) -> Callable[[Tool], Tool]:
        """Decorates a tool's function, sync or async, beneath the framework's own decorator.

        `marked` says that its writes carry a marker, which makes a missing write a finding.
        `omit` names the parameters that are not recorded.
        """

        def decorate(function: Tool) -> Tool:
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise TypeError(f"{function.__name__} is a generator, whose body would run outside its call")
            signature = inspect.signature(function)
            flags = {"writewatch.call.marked": marked, "writewatch.call.read_only": read_only}

            def call_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
                return self._call(name or function.__name__, flags, _arguments(signature, omit, args, kwargs))

            @functools.wraps(function)
            def watched(*args: Any, **kwargs: Any) -> Any:
                with call_of(args, kwargs) as call:
                    result = function(*args, **kwargs)
                    call.result = to_json(result)
                    return result

            @functools.wraps(function)
            async def awaited(*args: Any, **kwargs: Any) -> Any:
                with call_of(args, kwargs) as call:
                    result = await function(*args, **kwargs)
                    call.result = to_json(result)
                    return result

            return cast(Tool, awaited if inspect.iscoroutinefunction(function) else watched)

        return decorate

    def snapshot(self, table: str, before: object) -> Snapshot:
        """Inside a tool, before it writes to another system: the record as it is, or None. Then call `after`."""
        return Snapshot(self._delivery, table, before)

    def shutdown(self) -> None:
        """Sends what is waiting, and stops. That also happens when the process exits."""
        self._delivery.provider.shutdown()

    @contextmanager
    def _call(self, tool: str, flags: Mapping[str, bool], arguments: str | None) -> Iterator[Call]:
        run = current_run.get()
        identity = run._identity if run else self._identity
        attributes: dict[str, str | bool] = {**identity, **flags, "gen_ai.tool.name": tool}
        with self._span("execute_tool", tool, attributes, set_span_in_context(run._span) if run else None) as span:
            ids = span.get_span_context()
            call = Call(format_trace_id(ids.trace_id), format_span_id(ids.span_id))
            calls = run._calls if run else {}
            calls[call.span_id] = False
            try:
                with holding(current_call, call), holding(marker, f"00-{call.trace_id}-{call.span_id}-01"):
                    yield call
            finally:
                calls[call.span_id] = True
                content = {
                    "gen_ai.tool.call.arguments": arguments,
                    "gen_ai.tool.call.result": call.result,
                    "writewatch.call.snapshots": to_json(call.snapshots) if call.snapshots else None,
                }
                span.set_attributes({key: value for key, value in content.items() if value is not None})

    @contextmanager
    def _span(
        self, operation: str, subject: str, attributes: Mapping[str, str | bool], parent: Context | None
    ) -> Iterator[Span]:
        # It joins the application's trace, and is never made current: the application's backend does not get it.
        span = self._tracer.start_span(
            f"{operation} {subject}", parent, attributes={**attributes, "gen_ai.operation.name": operation}
        )
        try:
            yield span
        except BaseException as error:
            span.set_status(StatusCode.ERROR, f"{type(error).__name__}: {error}")
            raise
        finally:
            span.end()


def _arguments(
    signature: inspect.Signature, omit: Collection[str], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> str | None:
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError:
        # The tool is about to raise the same.
        return None
    bound.apply_defaults()
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        named.update(value if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD else {name: value})
    return to_json({name: value for name, value in named.items() if name not in omit})
