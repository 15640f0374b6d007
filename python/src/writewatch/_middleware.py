"""For a service between a tool and the database: its writes are marked as those of the call that asked for them."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from ._context import holding, marker, marker_in_baggage


class AsgiMiddleware:
    """FastAPI and Starlette: `app.add_middleware(AsgiMiddleware)`."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        header = b",".join(value for name, value in scope.get("headers", []) if name == b"baggage")
        with holding(marker, marker_in_baggage(header.decode("latin-1"))):
            await self.app(scope, receive, send)


class WsgiMiddleware:
    """Flask and Django: `app.wsgi_app = WsgiMiddleware(app.wsgi_app)`. It does not reach a streamed reply's body."""

    def __init__(self, app: Callable[..., Iterable[bytes]]) -> None:
        self.app = app

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        with holding(marker, marker_in_baggage(environ.get("HTTP_BAGGAGE", ""))):
            return self.app(environ, start_response)
