"""Fetching a large file over a connection that may break. Only `neckline models install` comes here."""

import ipaddress
import re
import urllib.request
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit

from neckline import __version__
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress, silent
from neckline.outcome.whole import UNFINISHED_PREFIX

_TIMEOUT_S = 60
_CHUNK_BYTES = 2**20
_FRUITLESS_TRIES = 3
_SIZE_SLACK = 2  # published sizes are rough
_CARRY = "Run the command again to resume, or fetch the file in another way and give it with --from."


class _BrokenError(Exception):
    """The transfer stopped short, and another try may get further."""


class _SafeRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, request: Any, *arguments: Any) -> Any:
        check_address(arguments[-1], request.full_url)
        return super().redirect_request(request, *arguments)


def check_address(address: str, referrer: str | None = None) -> None:
    """Plain http is for this computer alone, and no server elsewhere may redirect to it."""
    try:
        scheme, is_local = urlsplit(address).scheme, _is_loopback(address) and _is_loopback(referrer or address)
    except ValueError as error:
        raise RefusedError("The download's address is not valid. Correct the listing.") from error
    if scheme != "https" and not (scheme == "http" and is_local):
        how = "was redirected to" if referrer else "has"
        raise RefusedError(f"The download {how} an address without https, so it could be altered on the way.")


def bytes_at_hand(path: Path) -> int:
    return next((each.stat().st_size for each in (path, _beside(path, "part")) if each.exists()), 0)


def download(address: str, path: Path, expected_bytes: int, progress: Progress = silent) -> None:
    """`path` appears once it is complete. What an earlier call left unfinished is continued."""
    check_address(address)
    fruitless, furthest = 0, bytes_at_hand(path)
    while not path.exists():
        try:
            _fetch(address, path, expected_bytes, progress)
        except _BrokenError as error:
            fruitless = 0 if bytes_at_hand(path) > furthest else fruitless + 1
            furthest = max(furthest, bytes_at_hand(path))
            if fruitless >= _FRUITLESS_TRIES:
                raise RefusedError(f"The download of {path.name} broke off: {error}. {_CARRY}") from error


def _fetch(address: str, path: Path, expected_bytes: int, progress: Progress) -> None:
    part, mark = _beside(path, "part"), _beside(path, "version")
    # Without the server's name for this version of the file, two halves may be of different files.
    known, _, version = (mark.read_text(encoding="utf-8") if mark.exists() else "").partition("\n")
    start = bytes_at_hand(path) if version and known == address else 0
    with _request(address, {"Range": f"bytes={start}-", "If-Range": version} if start else {}) as response:
        total = response.length
        if response.status == HTTPStatus.OK:
            start = 0
        else:
            sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
            if not sent or int(sent[1]) != start or (start and _version(response) != version):
                part.unlink(missing_ok=True)
                raise _BrokenError("the server sent another part than was asked for")
            total = int(sent[2])
        with part.open("ab" if start else "wb") as file:
            mark.write_text(f"{address}\n{_version(response)}", encoding="utf-8")
            while max(total or 0, file.tell()) <= _SIZE_SLACK * expected_bytes and (chunk := _chunk(response)):
                file.write(chunk)
                progress(f"Downloading {path.name}", min(file.tell() / (total or expected_bytes), 1))
    if max(total or 0, size := part.stat().st_size) > _SIZE_SLACK * expected_bytes:
        part.unlink()
        raise RefusedError(f"{path.name} is far larger than its listing says, so it is not the same file.")
    if total is not None and size != total:
        raise _BrokenError(f"{size:,} of {total:,} bytes came")
    part.replace(path)
    mark.unlink()


def _request(address: str, headers: dict[str, str]) -> HTTPResponse:
    proxies = urllib.request.ProxyHandler({} if _is_loopback(address) else None)
    request = urllib.request.Request(address, headers={"User-Agent": f"neckline/{__version__}", **headers})
    try:
        return urllib.request.build_opener(proxies, _SafeRedirects).open(request, timeout=_TIMEOUT_S)
    except HTTPError as error:
        error.close()
        if headers and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return _request(address, {})
        raise RefusedError(f"The server answered {error.code} for {address}. {_CARRY}") from error
    except URLError as error:
        raise RefusedError(f"Cannot reach {address}: {error.reason}. {_CARRY}") from error
    except (OSError, HTTPException) as error:
        raise _BrokenError("the server did not answer") from error


def _chunk(response: HTTPResponse) -> bytes:
    try:
        return response.read1(_CHUNK_BYTES)
    except (OSError, HTTPException) as error:
        raise _BrokenError("the connection was lost") from error


def _version(response: HTTPResponse) -> str:
    """RFC 9110 allows no weak tag in If-Range."""
    tag = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else response.headers.get("Last-Modified", "")


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(f"{UNFINISHED_PREFIX}{path.name}.{ending}")


def _is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
