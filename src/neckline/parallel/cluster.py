"""Where a Dask cluster is, and whether it is safe to speak to. Nothing here opens a connection."""

import ipaddress
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from neckline.outcome.errors import RefusedError

_DEFAULT_PORT = 8786
_GIVE_TLS = "Give --tls-ca, --tls-cert and --tls-key"


@dataclass(frozen=True)
class Cluster:
    address: str  # of the scheduler: tls://HOST:PORT, or tcp://HOST:PORT on loopback
    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None  # unless the certificate's file holds it
    wait_s: float = 60  # for a first worker, and for another when none is left

    def __post_init__(self) -> None:
        is_encrypted = self.url.startswith("tls:")
        if not is_safe(self.url):
            raise RefusedError(
                "A cluster beyond this machine needs TLS: without it, anyone on the network can read where the "
                f"patients' files are and run code on the workers. {_GIVE_TLS}, and a tls:// address."
            )
        if is_encrypted and not (self.ca and self.certificate):
            raise RefusedError(f"TLS needs the cluster's CA, and a certificate and key for this machine. {_GIVE_TLS}.")
        if self._has_tls_files and not is_encrypted:
            raise RefusedError("A tcp:// address is not encrypted, whatever the certificates. Write tls://.")
        if is_encrypted:
            self._check_tls_files()

    @property
    def url(self) -> str:
        address = self.address.strip()
        try:
            parts = urlsplit(address if "://" in address else f"//{address}")
            scheme = parts.scheme or ("tls" if self._has_tls_files else "tcp")
            if scheme in ("tcp", "tls") and (host := parts.hostname) and not (parts.username or parts.path.strip("/")):
                return f"{scheme}://{f'[{host}]' if ':' in host else host}:{parts.port or _DEFAULT_PORT}"
        except ValueError:
            pass
        raise RefusedError("The cluster's address is not one of a Dask scheduler. Write it as tls://HOST:PORT.")

    @property
    def _has_tls_files(self) -> bool:
        return bool(self.ca or self.certificate or self.key)

    def _check_tls_files(self) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.load_verify_locations(self.ca)
        except OSError as error:
            raise RefusedError("--tls-ca is not a readable certificate in PEM format. Check its path.") from error
        try:
            context.load_cert_chain(str(self.certificate), self.key, password="")  # or OpenSSL would ask for one
        except OSError as error:
            raise RefusedError(
                "--tls-cert and --tls-key are not a readable certificate and its key, in PEM format and without a "
                "password. Check their paths."
            ) from error


def is_safe(url: str) -> bool:
    """Encrypted, or on loopback. A host's name is not looked up: it could mean something else a moment later."""
    parts = urlsplit(url)
    if parts.scheme == "tls" or parts.hostname == "localhost":
        return True
    try:
        return ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False
