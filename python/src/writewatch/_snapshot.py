"""Before and after images of a record in a system that is not Postgres."""

import time
from collections.abc import Mapping

from ._call import current_call
from ._delivery import Delivery
from ._json import to_json


class Snapshot:
    """Made from the record as it was before a write. One that never gets its `after` keeps the run from passing."""

    def __init__(self, delivery: Delivery, table: str, before: object) -> None:
        self._delivery = delivery
        self._table = table
        self._call = current_call.get()
        # As JSON at once, since the write may change the very object that was read.
        self._before = to_json(before)
        if self._call:
            self._call.snapshots.append(table)

    def after(self, key: Mapping[str, str | int], record: object) -> None:
        """Posts both images. `record` is read from the system itself, and is None where there is none."""
        if not self._call:
            return
        call, taken_at_ms = self._call, time.time_ns() // 1_000_000
        rest = {"traceId": call.trace_id, "spanId": call.span_id, "table": self._table, "takenAtMs": taken_at_ms}
        fields = to_json({**rest, "key": dict(key), "after": record})
        if fields and self._before:
            self._delivery.post_snapshots(f'{{"snapshots":[{{"before":{self._before},{fields[1:]}]}}')
