"""The one check in front of every page: the right token, asked of this very server by one of its own pages."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
_REFUSAL = "Open the whole link that neckline printed. It changes each time neckline starts."
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # no scan stays in the browser's cache
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Serves `app` under `/TOKEN/`. A cookie would not do: browsers send it to every other port of the computer."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app = app
        self._root = f"/{secrets.token_urlsafe(24)}"
        self._hosts = {f"{name}:{port}" for name in (LOOPBACK, "localhost")}
        self.url = f"http://{LOOPBACK}:{port}{self._root}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app if self._admits(scope) else PlainTextResponse(_REFUSAL, 403)
        await app({**scope, "root_path": self._root}, receive, send_with_headers)

    def _admits(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        # Another site reaches this port under its own Host, by changing its DNS, or under its own Origin.
        host = headers.get("host", "").lower()
        if host not in self._hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return False
        given = f"{scope['path']}/"[: len(self._root) + 1]
        return secrets.compare_digest(given.encode(), f"{self._root}/".encode())
