"""What a process remembers of a run's earlier calls, for the gate's rules that read them."""

import json
import threading
from collections import OrderedDict

from ._call import Call, now_ms

_MAX_RUNS = 200
# The monitor cuts a conversation that has gone quiet into episodes.
_MAX_IDLE_MS = 30 * 60_000
# All of it is sent with each request to judge.
_MAX_LENGTH = 1024 * 1024
_MAX_CALLS = 1000


class History:
    def __init__(self) -> None:
        self.start_ms = self.used_at_ms = now_ms()
        self.calls: list[Call] = []
        self.started: set[str] = set()
        """The span id of every call that has started here."""
        self.is_partial: bool | None = None
        """The run has made calls that are not here. None until the monitor has been asked."""
        self._length = 0

    def add(self, call: Call) -> None:
        self.used_at_ms = now_ms()
        self._length += len(call.args or "") + len(call.result or "") + len(json.dumps(call.changes))
        if self._length > _MAX_LENGTH or len(self.calls) >= _MAX_CALLS:
            self.forget()
        else:
            self.calls.append(call)

    def forget(self) -> None:
        self.calls, self.started, self._length, self.is_partial = [], set(), 0, True


class Histories:
    """Of the runs that the application has named, since they may go on in another `watch.run`."""

    def __init__(self) -> None:
        self._by_run: OrderedDict[str, History] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, run_id: str) -> History:
        with self._lock:
            kept = self._by_run.pop(run_id, None)
            history = kept if kept and now_ms() - kept.used_at_ms < _MAX_IDLE_MS else History()
            self._by_run[run_id] = history
            if len(self._by_run) > _MAX_RUNS:
                self._by_run.popitem(last=False)
            return history
