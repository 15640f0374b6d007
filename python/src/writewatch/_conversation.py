"""What a run has recorded of its conversation."""

import time
from typing import Any

from ._json import to_json, to_text

MAX_MESSAGE_LENGTH = 16_000
_MAX_MESSAGES = 200
_MAX_LENGTH = 200_000


class Conversation:
    """Past a limit, the newest messages are kept."""

    def __init__(self) -> None:
        self._said: list[dict[str, Any]] = []
        self._cut = False

    def add(self, role: object, whole: object, after_calls: int) -> None:
        """Leaves out other roles, and what is not text."""
        if role not in ("user", "assistant") or not isinstance(whole, str) or not whole:
            return
        self._cut |= len(whole) > MAX_MESSAGE_LENGTH
        text = to_text(whole, MAX_MESSAGE_LENGTH)
        self._said.append({"role": role, "text": text, "afterCalls": after_calls, "atMs": time.time_ns() / 1e6})
        while len(self._said) > _MAX_MESSAGES or sum(len(said["text"]) for said in self._said) > _MAX_LENGTH:
            del self._said[0]
            self._cut = True

    def messages(self, place: str = "afterCalls") -> list[dict[str, Any]]:
        return [{name: said[name] for name in ("role", "text", place)} for said in self._said]

    def attributes(self) -> dict[str, str | bool]:
        if not self._said:
            return {}
        listed = to_json(self.messages("atMs")) or ""
        return {"writewatch.run.messages": listed, "writewatch.run.messages_cut": self._cut}
