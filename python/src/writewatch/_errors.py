"""What the gate raises, and what a model is told of a tool's error."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ._awaiting import blocking
from ._delivery import Delivery
from ._json import cause_of, log, to_text

_CLASSIFY_SECONDS = 1


class GateError(Exception):
    """The gate rolled a call back. Its text is worded for a model."""

    recoverable = False

    def __init__(
        self,
        message: str,
        *,
        findings: Sequence[dict[str, Any]] = (),
        reasons: Sequence[str] = (),
        approval: dict[str, Any] | None = None,
        changes: Sequence[dict[str, Any]] = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        self.findings = list(findings)
        self.reasons = list(reasons)
        self.approval = approval
        self.changes = list(changes)


class WriteBlocked(GateError):
    """The call broke a rule, as `findings` say, or could not be judged, as `reasons` say."""

    recoverable = True


class WriteDeclined(GateError):
    """A person said no, or nobody answered in time."""


class WritePending(GateError):
    """A person has been asked. Make the same call again once `approval` is decided."""


class WriteRepeated(GateError):
    """This very call was approved, and has committed before."""


def unjudged(tool: str, reason: str) -> WriteBlocked:
    message = f"The call to {tool} could not be checked, so it was rolled back and changed nothing. {reason}"
    return WriteBlocked(message, reasons=[reason])


def repeated(tool: str) -> WriteRepeated:
    return WriteRepeated(f"This call to {tool} has already been approved and carried out. Do not repeat it.")


def code_of(error: BaseException) -> str:
    """SQLAlchemy keeps the driver's error in `orig`, and HTTP clients keep the status in `response`."""
    for part, name in (("orig", "sqlstate"), ("response", "status_code")):
        with suppress(Exception):
            if found := first_of(getattr(error, part), name):
                return found
    return first_of(error, "sqlstate", "code", "status_code") or type(error).__name__


def first_of(value: object, *names: str) -> str | None:
    """The first of these attributes that is a text or a number. The application's properties may raise."""
    for name in names:
        with suppress(Exception):
            if isinstance(found := getattr(value, name), str | int):
                return to_text(found, 200)
    return None


async def explain(error: Any, delivery: Delivery, request: dict[str, Any], is_async: bool) -> None:
    """Adds the monitor's class and advice to the error itself, so that the application's `except` still fits."""
    try:
        body = json.dumps(request)
        answer = await blocking(is_async, delivery.post, "/api/v1/gate/classify", body, _CLASSIFY_SECONDS)
        if not answer or answer["class"] == "unknown" or hasattr(error, "recoverable"):
            return
        error.recoverable, error.advice = answer["class"] == "recoverable", answer["advice"]
        if len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (f"{error.args[0]}\n{error.advice}",)
    except Exception as failure:
        log.warning("An error could not be classed: %s", cause_of(failure))
