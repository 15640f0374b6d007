"""Which call the running code belongs to."""

import re
from collections.abc import Callable, Generator, Mapping
from contextlib import ContextDecorator, suppress
from contextvars import ContextVar
from typing import Generic, TypeVar

from opentelemetry import baggage
from opentelemetry.baggage.propagation import W3CBaggagePropagator
from opentelemetry.context import Context

T = TypeVar("T")

BAGGAGE_KEY = "writewatch.call"
_TRACEPARENT = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")

marker: ContextVar[str | None] = ContextVar("writewatch.marker", default=None)


# The body of a scope: `error = yield value` gives it what the block raised, if anything.
Steps = Generator[T, BaseException | None, None]


class Scope(ContextDecorator, Generic[T]):
    """`contextmanager` throws an error into its generator and assigns to it, which replaces one that is frozen."""

    def __init__(self, start: Callable[[], Steps[T]]) -> None:
        self._start = start

    def _recreate_cm(self) -> "Scope[T]":
        return Scope(self._start)

    def __enter__(self) -> T:
        self._steps = self._start()
        return next(self._steps)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with suppress(StopIteration):
            self._steps.send(error)


def holding(variable: ContextVar[T], value: T) -> Scope[None]:
    def steps() -> Steps[None]:
        token = variable.set(value)
        yield
        variable.reset(token)

    return Scope(steps)


def current_marker() -> str:
    """The traceparent that writes are marked with. Empty text says that they are no call's."""
    own = marker.get()
    return _marker_in(None) if own is None else own


def marker_in_baggage(header: str) -> str:
    return _marker_in(W3CBaggagePropagator().extract({"baggage": header}, Context()))


def _marker_in(context: Context | None) -> str:
    # Baggage comes from outside and a marker goes into SQL, so nothing but a traceparent is taken.
    value = str(baggage.get_baggage(BAGGAGE_KEY, context))
    return value if _TRACEPARENT.fullmatch(value) else ""


def headers() -> dict[str, str]:
    """Inside a tool: the HTTP headers that pass the call on to the service that does the writing."""
    value = current_marker()
    return {"traceparent": value, "baggage": f"{BAGGAGE_KEY}={value}"} if value else {}


def resume(call_headers: Mapping[str, object] | None) -> Scope[None]:
    """In a queue's worker: the block's writes are marked as those of the call whose `headers()` these are."""
    return holding(marker, marker_in_baggage(str((call_headers or {}).get("baggage", ""))))


def marker_sql() -> str:
    """A statement that marks the rest of its transaction as the current call's, unless that is so already."""
    value = current_marker()
    emit = (
        "SELECT CAST(NULL AS pg_catalog.tsvector) "
        f"FROM pg_catalog.pg_logical_emit_message(true, ''writewatch'', ''{value}'')"
    )
    # It answers "none" where the role may not call pg_logical_emit_message, whose OID is 3577. Postgres checks the
    # right to each function that a statement names, called or not, so the call is handed as text to ts_stat: the one
    # function of every build that runs a query.
    # The setting rolls back with a savepoint, as the message does. A replica would refuse the message.
    return (
        f"SELECT CASE WHEN pg_catalog.set_config('writewatch.marker', '{value}', true) IS NULL "
        "OR NOT pg_catalog.has_function_privilege(CAST(3577 AS pg_catalog.oid), 'execute') THEN 'none' "
        f"WHEN NOT EXISTS (SELECT FROM pg_catalog.ts_stat('{emit}')) THEN 'own' END "
        f"WHERE coalesce(pg_catalog.current_setting('writewatch.marker', true), '') <> '{value}' "
        "AND pg_catalog.current_setting('transaction_read_only') = 'off'"
    )
