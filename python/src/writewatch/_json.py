"""Arguments, results and records as JSON."""

import dataclasses
import datetime
import enum
import json
import logging
from typing import Any

log = logging.getLogger("writewatch")


def to_json(value: object) -> str | None:
    """None where the value cannot be written. Recording must never fail a tool."""
    try:
        return json.dumps(value, default=_plain, allow_nan=False)
    except Exception as error:
        log.warning("A value could not be recorded: %s", error)
        return None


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
