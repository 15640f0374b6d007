"""Which call the running code belongs to."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from opentelemetry import baggage
from opentelemetry.baggage.propagation import W3CBaggagePropagator
from opentelemetry.context import Context

T = TypeVar("T")

BAGGAGE_KEY = "writewatch.call"
_TRACEPARENT = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")

marker: ContextVar[str | None] = ContextVar("writewatch.marker", default=None)


@contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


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


def marker_sql() -> str:
    """A statement that marks the rest of its transaction as the current call's, unless that is so already."""
    value = current_marker()
    # The setting rolls back with a savepoint, as the message does. A replica would refuse the message.
    return (
        "SELECT pg_catalog.pg_logical_emit_message(true, 'writewatch', "
        f"pg_catalog.set_config('writewatch.marker', '{value}', true)) "
        f"WHERE coalesce(pg_catalog.current_setting('writewatch.marker', true), '') <> '{value}' "
        "AND pg_catalog.current_setting('transaction_read_only') = 'off'"
    )
