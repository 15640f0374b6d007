"""Sends evidence to the monitor from threads of its own, so that a monitor that is down slows no tool."""

import json
import threading
import time
import urllib.request
from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from ._exporter import Exporter, may_pass
from ._json import cause_of, log

_MAX_SNAPSHOTS_IN_FLIGHT = 100


class Delivery:
    def __init__(self, url: str, headers: Mapping[str, str], service: str) -> None:
        self._url = url.rstrip("/")
        self._headers = dict(headers)
        self._slots = threading.Semaphore(_MAX_SNAPSHOTS_IN_FLIGHT)
        # A provider of its own: the application's sampler and attribute limits must not lose evidence.
        limits = SpanLimits(max_span_attributes=128, max_span_attribute_length=2**31)
        self.provider = TracerProvider(ALWAYS_ON, Resource({"service.name": service}), span_limits=limits)
        exporter = Exporter(lambda body: self._post("/v1/traces", body, "application/x-protobuf", 10))
        self.provider.add_span_processor(BatchSpanProcessor(exporter, 20_000, schedule_delay_millis=100))

    def post(self, path: str, body: str | None, timeout: float) -> Any:
        """With no body, it is a GET."""
        return json.loads(self._post(path, None if body is None else body.encode(), "application/json", timeout))

    def _post(self, path: str, body: bytes | None, content_type: str, timeout: float) -> bytes:
        request = urllib.request.Request(self._url + path, body, {**self._headers, "content-type": content_type})
        with urllib.request.urlopen(request, timeout=timeout) as response:
            return bytes(response.read())

    def post_snapshots(self, body: str) -> None:
        if self._slots.acquire(blocking=False):
            threading.Thread(target=self._post_snapshots, args=(body,), name="writewatch").start()
        else:
            log.warning("A snapshot was dropped, since too many are waiting for the monitor")

    def _post_snapshots(self, body: str) -> None:
        try:
            for pause in (0.5, 2, None):
                try:
                    self.post("/api/v1/snapshots", body, 3)
                    return
                except OSError as error:
                    if pause is None or not may_pass(error):
                        raise
                    time.sleep(pause)
        except Exception as error:
            log.warning("A snapshot could not be sent: %s", cause_of(error))
        finally:
            self._slots.release()
