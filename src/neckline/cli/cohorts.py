"""What the commands that take many cases share: where to run, and the table of what failed."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neckline.cli.console import say
from neckline.outcome.errors import RefusedError

if TYPE_CHECKING:
    from neckline.parallel.cluster import Cluster

Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Cases at once.", show_default="1, or one per Dask worker"),
]
Address = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="A Dask scheduler, such as tls://head:8786.")
]
TlsCa = Annotated[Path | None, typer.Option("--tls-ca", help="The certificate of the cluster's own CA.")]
TlsCert = Annotated[Path | None, typer.Option("--tls-cert", help="This machine's certificate, from that CA.")]
TlsKey = Annotated[Path | None, typer.Option("--tls-key", help="The key of that certificate.")]
Wait = Annotated[
    int, typer.Option("--cluster-wait", min=1, metavar="SECONDS", help="How long a cluster may be without workers.")
]
WAIT_S = 60


def cluster_at(
    address: str | None, ca: Path | None, certificate: Path | None, key: Path | None, wait_s: int
) -> "Cluster | None":
    from neckline.parallel.cluster import Cluster

    if address is None and (ca or certificate or key):
        raise RefusedError("The TLS options are for a cluster. Add --cluster ADDRESS.")
    return None if address is None else Cluster(address, ca, certificate, key, wait_s)


def end_with_failures(causes: Mapping[str, str]) -> None:
    """Only a cause's first line is shown: a list of series below it has their descriptions."""
    if causes:
        rows = [("Failed", "Why"), *causes.items()]
        width = max(len(name) for name, _ in rows)
        say("")
        for name, cause in rows:
            say(f"{name:<{width}}  {cause.splitlines()[0]}")
        raise typer.Exit(1)
