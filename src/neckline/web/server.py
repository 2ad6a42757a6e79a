"""A web server on loopback, whose only way in is the guard."""

import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from neckline.outcome.errors import RefusedError
from neckline.web.guard import LOOPBACK, Guard


class LocalServer:
    """Listens from the start, so `url` works as soon as it is known. Port 0 takes any free one."""

    def __init__(self, app: ASGIApp, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise RefusedError(f"Port {port} is in use or not allowed. Choose another with --port.") from error
        # Or each small answer waits 40 ms for the browser to acknowledge its header.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        guard = Guard(app, self._socket.getsockname()[1])
        self.url = guard.url
        # No access log, since every path holds the token.
        config = uvicorn.Config(
            guard,
            access_log=False,
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Until Ctrl+C or `stop`."""
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
