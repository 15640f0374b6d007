"""Arguments, results and records as JSON."""

import dataclasses
import datetime
import enum
import json
import logging
import os
import urllib.error
from typing import Any

log = logging.getLogger("writewatch")


def to_json(value: object) -> str | None:
    """None where the value cannot be written. Recording must never fail a tool."""
    try:
        return json.dumps(value, default=_plain, allow_nan=False)
    except Exception as error:
        log.warning("A value could not be recorded: %s", cause_of(error))
        return None


def to_text(value: object, limit: int) -> str:
    """Text that protobuf takes, which has no lone surrogate."""
    try:
        return str(value)[:limit].encode(errors="replace").decode()
    except Exception:
        return ""


def cause_of(error: BaseException) -> str:
    """For the log. An error's own text may quote an argument or a row."""
    if isinstance(error, urllib.error.HTTPError):
        return f"the monitor answered {error.code}"
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(cause, ConnectionError) and cause.errno:
        return os.strerror(cause.errno)
    return type(cause).__name__


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, set | frozenset):
        return list(value)
    # A Decimal keeps its digits this way, and a UUID reads as Postgres prints it.
    return str(value)
