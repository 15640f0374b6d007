"""Passes a tool's call on to the Celery tasks that it sends, so that their writes are marked as that call's."""

from typing import Any

from celery import signals

from ._context import headers, resume

# Not `baggage` itself, which the application's own tracing may set.
_HEADER = "writewatch_baggage"


def mark_tasks() -> None:
    """Call it in the agent and in the worker, where the Celery app is made. The worker's database is marked too."""
    signals.before_task_publish.connect(_send)
    signals.task_prerun.connect(_enter)
    signals.task_postrun.connect(_leave)


def _send(**message: Any) -> None:
    if (baggage := headers().get("baggage")) and message.get("headers") is not None:
        message["headers"][_HEADER] = baggage


def _enter(task: Any, **_: Any) -> None:
    if baggage := task.request.get(_HEADER):
        task.request.writewatch_scope = resume({"baggage": baggage})
        task.request.writewatch_scope.__enter__()


def _leave(task: Any, **_: Any) -> None:
    if scope := task.request.get("writewatch_scope"):
        scope.__exit__(None, None, None)
