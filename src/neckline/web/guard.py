"""The one check in front of every page: the right token, asked of this very server by one of its own pages."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
TOKEN = re.compile("[A-Za-z0-9_-]{32}")
_REFUSAL = "Open the whole link that neckline printed. An earlier link may no longer be valid."
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # no scan stays in the browser's cache
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def new_token() -> str:
    return secrets.token_urlsafe(24)


class Guard:
    """Serves `app` under `/TOKEN/`. A cookie would not do: browsers send it to every other port of the computer."""

    def __init__(self, app: ASGIApp, port: int, host: str = LOOPBACK, scheme: str = "http", token: str = "") -> None:
        self._app, self._scheme = app, scheme
        self._root = f"/{token or new_token()}"
        name = f"[{host.lower()}]" if ":" in host else host.lower()
        ending = "" if port == {"http": 80, "https": 443}[scheme] else f":{port}"  # as a browser writes it
        self._hosts = {each + ending for each in ((name, "localhost") if host == LOOPBACK else (name,))}
        self.url = f"{scheme}://{name}{ending}{self._root}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)  # a report brings a policy of its own
            await send(message)

        app = self._app if self._admits(scope) else PlainTextResponse(_REFUSAL, 403)
        await app({**scope, "root_path": self._root}, receive, send_with_headers)

    def _admits(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        # Another site reaches this port under its own Host, by changing its DNS, or under its own Origin.
        host = headers.get("host", "").lower()
        origin = f"{self._scheme}://{host}"
        if host not in self._hosts or headers.get("origin", origin) != origin:
            return False
        given = f"{scope['path']}/"[: len(self._root) + 1]
        return secrets.compare_digest(given.encode(), f"{self._root}/".encode())
