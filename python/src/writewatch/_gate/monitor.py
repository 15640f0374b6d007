"""What a gated call asks of the monitor."""

import json
import time
import urllib.error
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from .._awaiting import blocking, sleep
from .._delivery import Delivery
from .._exporter import may_pass
from .._json import cause_of

if TYPE_CHECKING:
    from .transaction import Transaction

_ROUTE = "/api/v1/gate"
_PROTOCOL = 1
_LONG_POLL_SECONDS = 20
_POLL_SECONDS = 0.25


class NoAnswer(Exception):
    """Its text is a sentence that says why."""


class Monitor:
    def __init__(self, delivery: Delivery, is_async: bool, timeout: float) -> None:
        self._timeout = timeout
        self._delivery = delivery
        self._is_async = is_async

    async def earlier_calls(self, agent: str, run: str) -> list[str]:
        return list((await self._ask(f"earlier?{urlencode({'agent': agent, 'run': run})}"))["calls"])

    async def judge(self, request: dict[str, Any], transaction: "Transaction | None") -> dict[str, Any]:
        """Only the gated connection sees the uncommitted rows, so the monitor's lookups run there."""
        now = time.time() * 1000
        nothing = {"protocol": _PROTOCOL, "intact": True, "count": 0, "startMs": now, "nowMs": now, "relations": []}
        settled = await transaction.settle() if transaction else json.dumps(nothing)
        lookups: list[dict[str, Any]] = []
        request = {**request, "settled": settled, "images": transaction.images if transaction else []}
        while True:
            ruling: dict[str, Any] = await self._ask("judge", {**request, "lookups": lookups})
            if not (lookup := ruling.get("lookup")):
                return ruling
            answer = await transaction.look_up(lookup["params"][0], self._timeout) if transaction else None
            if answer is None:
                why = "its query failed or took too long" if transaction else "the call used no connection"
                answer = json.dumps([{"error": why} for _ in lookup["requests"]])
            lookups.append({"requests": lookup["requests"], "answer": answer})

    async def request_approval(self, request: dict[str, Any]) -> dict[str, Any]:
        return dict(await self._ask("approvals", request))

    async def wait_for_approval(self, approval: dict[str, Any]) -> dict[str, Any]:
        while approval["state"] == "pending":
            approval = await self.watch_approval(approval, wait=True)
        return approval

    async def watch_approval(self, approval: dict[str, Any], wait: bool) -> dict[str, Any]:
        """The approval a while later. A monitor that is restarting leaves it pending, until its time is over."""
        # Long polls would use up the event loop's few threads, which calls that hold locks need for judging.
        seconds = _LONG_POLL_SECONDS if wait and not self._is_async else 0
        await sleep(self._is_async, _POLL_SECONDS)
        try:
            path = f"approvals/{quote(approval['id'], safe='')}?waitMs={seconds * 1000}"
            return dict(await self._ask(path, None, seconds))
        except NoAnswer as error:
            if isinstance(error.__cause__, urllib.error.HTTPError) and not may_pass(error.__cause__):
                raise
            return {**approval, "state": "expired"} if time.time() * 1000 > approval["expiresAtMs"] else approval

    async def _ask(self, path: str, request: object = None, wait: float = 0) -> Any:
        body = None if request is None else json.dumps(request)
        try:
            return await blocking(self._is_async, self._delivery.post, f"{_ROUTE}/{path}", body, self._timeout + wait)
        except Exception as error:
            raise NoAnswer(f"The monitor gave no ruling: {cause_of(error)}.") from error
