"""How a tool is gated."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal, get_args

Isolation = Literal["read committed", "repeatable read", "serializable"]


@dataclass(frozen=True)
class Preview:
    """What a dry run did, for an `approve` function to decide on."""

    tool: str
    args: dict[str, Any] | None
    changes: list[dict[str, Any]]
    """Each has `table`, `op`, `key`, `before` and `after`."""
    reasons: list[dict[str, str]]
    """Each has `rule` and `message`."""


Approve = bool | Callable[[Preview], bool | Awaitable[bool]]
Pause = bool | Callable[[dict[str, Any]], object]
Key = Callable[[dict[str, Any]], str]


@dataclass(frozen=True)
class GateOptions:
    gate: bool | Literal["shadow"]
    fail_open: bool
    approve: Approve
    pause: Pause
    isolation: Isolation | None
    generated: Collection[str]
    key: Key | None

    def __post_init__(self) -> None:
        if self.gate not in (True, False, "shadow"):
            raise ValueError(f'gate is {self.gate!r}, and must be True, False or "shadow"')
        if self.isolation not in (None, *get_args(Isolation)):
            raise ValueError(f"isolation is {self.isolation!r}, and must be one of {get_args(Isolation)}")
        if isinstance(self.generated, str):
            raise ValueError('generated must be a list, such as ["refunds.reference"]')
        given = [name for name, value in vars(self).items() if value]
        if given and not self.gate:
            raise ValueError(f"{given[0]} needs gate=True")
        if self.approve and self.shadow:
            raise ValueError('approve needs gate=True, since gate="shadow" holds no write back')

    @property
    def shadow(self) -> bool:
        return self.gate == "shadow"
