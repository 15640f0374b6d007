"""Marks the writes that go through SQLAlchemy, on any of the drivers that can be marked."""

from importlib import import_module
from typing import Any, TypeVar

from sqlalchemy import event

Engine = TypeVar("Engine")

_CLASS_PARAMETERS = {"psycopg2": "connection_factory", "asyncpg": "connection_class"}


def mark_engine(engine: Engine) -> Engine:
    """Makes an engine, sync or async, mark the writes of tool calls, and returns it."""
    plain: Any = getattr(engine, "sync_engine", engine)
    driver = plain.dialect.driver
    if driver == "psycopg":
        from .postgres import mark_writes

        event.listen(plain, "checkout", lambda _adapter, record, _proxy: mark_writes(record.driver_connection))
        return engine
    if driver not in _CLASS_PARAMETERS:
        raise ValueError(
            f"the engine's driver is {driver}. Use psycopg, psycopg2 or asyncpg, "
            "or run writewatch.marker_sql() first in each transaction"
        )
    parameter, marking = _CLASS_PARAMETERS[driver], import_module(f".{driver}", __package__).MarkingConnection

    def choose_class(_dialect: object, _record: object, _args: object, parameters: dict[str, Any]) -> None:
        own = parameters.get(parameter, marking)
        parameters[parameter] = own if issubclass(own, marking) else type(own.__name__, (own, marking), {})

    event.listen(plain, "do_connect", choose_class)
    # Connections that are open already are of the plain class.
    plain.dispose(close=plain is engine)
    return engine
