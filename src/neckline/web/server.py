"""A web server whose only way in is the guard. Beyond loopback, it needs TLS."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from neckline.outcome.errors import RefusedError
from neckline.web.guard import LOOPBACK, Guard


class LocalServer:
    """Listens from the start, so `url` works as soon as it is known. Port 0 takes any free one."""

    def __init__(
        self,
        app: ASGIApp,
        port: int = 0,
        *,
        address: str = LOOPBACK,
        host: str | None = None,  # the name in the link, if it is not the address
        tls: tuple[Path, Path] | None = None,  # certificate and key
        token: str = "",  # by default, a new one
        setting: str = "--port",  # where the user chooses all this
    ) -> None:
        if not (tls or ip_address(address).is_loopback):
            raise RefusedError(f"A page beyond this computer needs TLS. Give a certificate and a key in {setting}.")
        try:
            family = socket.AF_INET6 if ip_address(address).version == 6 else socket.AF_INET
            self._socket = socket.create_server((address, port), family=family)
        except OSError as error:
            raise RefusedError(f"Port {port} is in use or not allowed. Choose another with {setting}.") from error
        # Or each small answer waits 40 ms for the browser to acknowledge its header.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        guard = Guard(app, self.port, host or address, "https" if tls else "http", token)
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
            log_config=None,
            ssl_certfile=tls[0] if tls else None,
            ssl_keyfile=tls[1] if tls else None,
            ssl_keyfile_password="none",  # or OpenSSL would wait at a prompt
        )
        try:
            config.load()
        except OSError as error:
            self._socket.close()
            remedy = "Give PEM files, and a key without a password."
            raise RefusedError(
                f"Cannot load the certificate or key of {setting}: {error.strerror}. {remedy}"
            ) from error
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Until Ctrl+C or `stop`."""
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
