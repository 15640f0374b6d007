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
    digest: str
    """The same for two dry runs that make the same change."""


Approve = bool | Callable[[Preview], bool | Awaitable[bool]]
OfApproval = Callable[[dict[str, Any]], object]


@dataclass(frozen=True)
class GateOptions:
    """A slip in these would leave a tool unguarded, so it raises."""

    gate: bool | Literal["shadow"] | None
    fail_open: bool
    approve: Approve
    pause: bool | OfApproval
    on_waiting: OfApproval | None
    expires_in: float | None
    key: Callable[..., str | None] | None
    generated: Collection[str]
    isolation: Isolation | None
    timeout: float

    def __post_init__(self) -> None:
        if self.gate not in (None, True, False, "shadow"):
            raise ValueError(f'gate is {self.gate!r}, and must be True, False or "shadow"')
        if self.approve and self.gate in (False, "shadow"):
            raise ValueError(f"approve needs the gate, which holds no write back with gate={self.gate!r}")
        if self.isolation not in (None, *get_args(Isolation)):
            raise ValueError(f"isolation is {self.isolation!r}, and must be one of {get_args(Isolation)}")
        if isinstance(self.generated, str):
            raise ValueError('generated must be a list, such as ["refunds.reference"]')
        if self.timeout <= 0 or (self.expires_in is not None and self.expires_in <= 0):
            raise ValueError("timeout and expires_in must be seconds above 0")

    @property
    def is_on(self) -> bool:
        return bool(self.gate or self.approve)

    @property
    def shadow(self) -> bool:
        return self.gate == "shadow"
