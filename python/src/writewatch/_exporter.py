"""Sends spans as OTLP. OpenTelemetry's exporter drops a whole batch that is too large, and may log the reply to it."""

import time
import urllib.error
from collections.abc import Callable, Sequence

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from ._conversation import MAX_MESSAGE_LENGTH
from ._json import cause_of, log

_PAUSES = (0.5, 1, 2, 4, None)
_RETRIED = {408, 429, 500, 502, 503, 504}
# A body under this size is below any proxy's limit, so hanging up on it means an outage.
_SMALL_BYTES = 64 * 1024


def may_pass(error: OSError) -> bool:
    """Whether the same request could succeed later."""
    return not isinstance(error, urllib.error.HTTPError) or error.code in _RETRIED


class Exporter(SpanExporter):
    def __init__(self, post: Callable[[bytes], object]) -> None:
        self._post = post

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        try:
            self._send(spans, time.monotonic() + 10)
        except Exception as error:
            log.warning("Spans could not be sent: %s", cause_of(error))
            return SpanExportResult.FAILURE
        return SpanExportResult.SUCCESS

    def _send(self, spans: Sequence[ReadableSpan], deadline: float) -> None:
        if self._fits(spans, deadline):
            return
        if len(spans) > 1:
            for half in (spans[: len(spans) // 2], spans[len(spans) // 2 :]):
                self._send(half, deadline)
        elif self._fits([_without_long_values(spans[0])], deadline):
            log.warning("A span was too large, and was sent without its long values")
        else:
            log.warning("A span was too large, and was dropped")

    def _fits(self, spans: Sequence[ReadableSpan], deadline: float) -> bool:
        """Sends them, unless they are too large."""
        body = encode_spans(spans).SerializeToString()
        for tries, pause in enumerate(_PAUSES):
            try:
                self._post(body)
                break
            except OSError as error:
                # A proxy that answers before it has read the body looks like one that hung up.
                hung_up = isinstance(getattr(error, "reason", error), BrokenPipeError | ConnectionResetError)
                suspected = hung_up and len(body) > _SMALL_BYTES and (len(spans) > 1 or tries > 0)
                if getattr(error, "code", None) == 413 or suspected:
                    return False
                if pause is None or not may_pass(error) or time.monotonic() + pause > deadline:
                    raise
                time.sleep(pause)
        return True


def _without_long_values(span: ReadableSpan) -> ReadableSpan:
    """The monitor takes an argument or result that is left out as not known."""
    attributes = dict(span.attributes or {})
    for name, value in list(attributes.items()):
        if name == "writewatch.run.calls" or len(str(value)) <= MAX_MESSAGE_LENGTH:
            continue
        del attributes[name]
        # An expectation must still show, or the run could pass without it.
        if name == "writewatch.run.expectation":
            attributes[name] = "null"
        if name == "writewatch.run.messages":
            attributes["writewatch.run.messages_cut"] = True
    return ReadableSpan(
        span.name,
        span.context,
        span.parent,
        span.resource,
        attributes,
        status=span.status,
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )
