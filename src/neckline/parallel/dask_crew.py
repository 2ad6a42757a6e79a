"""The workers of a Dask cluster. Each task is tied to one that has been checked, and Dask never moves it."""

import logging
import operator
import pkgutil
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from distributed import Client, Security
from distributed.versions import get_versions

from neckline.outcome.errors import RefusedError
from neckline.parallel.cluster import Cluster, is_safe
from neckline.parallel.crew import WorkerLostError
from neckline.parallel.relay import Sealed, end, relay

_ANSWER_S = 30
_GOODBYE_S = 2
_ROLL_CALL_S = 0.5


class DaskWorker:
    def __init__(self, client: Any, run: str, address: str, threads: int) -> None:
        self.name, self.gone = address, threading.Event()
        self._client, self._run, self._threads = client, run, threads

    def ask(self, request: bytes) -> bytes:
        try:
            key = f"neckline-{secrets.token_hex(16)}"
            future = self._client.submit(relay, self._run, self._threads, Sealed(request), key=key, workers=[self.name])
            try:
                while not future.done():
                    if self.gone.wait(0.02):
                        raise WorkerLostError
                return future.result(timeout=_ANSWER_S).content
            finally:
                future.release()
        except Exception as error:  # Dask has many ways to say so
            raise WorkerLostError from error

    def software_differences(self) -> list[str]:
        if not is_safe(self.name):
            return ["it is beyond loopback without TLS"]
        try:
            return _software_differences(self._there, with_paths=True)
        except Exception as error:
            raise WorkerLostError from error

    def _there(self, *call: Any) -> Any:
        return self._client.run(*call, workers=[self.name], callback_timeout=_ANSWER_S)[self.name]


class DaskCrew:
    def __init__(self, cluster: Cluster) -> None:
        self.wait_s, self._answer_s = cluster.wait_s, min(cluster.wait_s, _ANSWER_S)
        self._run, self._workers, self._called = secrets.token_hex(8), dict[str, DaskWorker](), -_ROLL_CALL_S
        self._levels = {log: log.level for log in map(logging.getLogger, ("distributed", "distributed.client"))}
        for log in self._levels:
            log.setLevel(logging.CRITICAL + 1)  # its tracebacks would bury the one message that says what happened
        self._client = None
        try:
            self._client = Client(
                cluster.url, security=_security(cluster), timeout=self._answer_s, set_as_default=False
            )
            differences = _software_differences(partial(self._client.run_on_scheduler, callback_timeout=_ANSWER_S))
        except Exception as error:
            self.close()
            raise RefusedError(
                f"No Dask scheduler answers at {cluster.url}. Check the address, that it runs with the same version "
                "of Dask, and that it uses TLS with the same CA if and only if you do."
            ) from error
        if differences:
            self.close()
            raise RefusedError(f"The scheduler differs: {'; '.join(differences)}. Install the same on every machine.")

    def members(self, wanted: int) -> list[DaskWorker]:
        if time.monotonic() - self._called > _ROLL_CALL_S:
            threads = self._roll_call()
            for address in self._workers.keys() - threads.keys():
                self._workers.pop(address).gone.set()
            for address in sorted(threads.keys() - self._workers.keys()):
                self._workers[address] = DaskWorker(self._client, self._run, address, threads[address])
            self._called = time.monotonic()
        return list(self._workers.values())

    def close(self) -> None:
        for worker in self._workers.values():
            worker.gone.set()
        if self._client:
            safe = [address for address in self._workers if is_safe(address)]
            with suppress(Exception):  # the cluster may be gone
                if safe and self._client.status == "running":
                    self._client.run(end, self._run, workers=safe, on_error="ignore", callback_timeout=_GOODBYE_S)
            with suppress(Exception):
                self._client.close(timeout=_GOODBYE_S)
        for log, level in self._levels.items():
            log.setLevel(level)

    def _roll_call(self) -> dict[str, int]:
        with suppress(Exception):
            if self._client and self._client.status == "running":
                return self._client.nthreads(callback_timeout=self._answer_s)
        raise RefusedError("The cluster's scheduler was lost. Start it and run again: finished cases are kept.")


def _security(cluster: Cluster) -> Security:
    if not cluster.ca:
        return Security(require_encryption=False)
    files = {"tls_ca_file": cluster.ca, "tls_client_cert": cluster.certificate, "tls_client_key": cluster.key}
    return Security(require_encryption=True, **{name: path and str(path) for name, path in files.items()})


def _software_differences(there: Callable[..., Any], with_paths: bool = False) -> list[str]:
    """`there` calls a function on the other machine."""
    try:
        theirs, ours = _software(there), _software(operator.call)
    except ImportError:
        return ["it has no neckline"]
    names = [name for name in ours if with_paths or name != "paths of"]
    return [f"it has {name} {theirs[name]}, not {ours[name]}" for name in names if theirs[name] != ours[name]]


def _software(there: Callable[..., Any]) -> dict[str, str]:
    found = there(get_versions)
    paths = "Windows" if found["host"]["OS"] == "Windows" else "Unix"
    version = there(pkgutil.resolve_name, "neckline:__version__")  # of the code, which its metadata may no longer be
    return {"neckline": version, "Dask": found["packages"]["distributed"], "paths of": paths}
