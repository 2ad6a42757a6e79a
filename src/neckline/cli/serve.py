"""`neckline serve` and `neckline queue`."""

import logging
import os
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from neckline.cli.console import say
from neckline.outcome.errors import RefusedError

ConfigFile = Annotated[Path, typer.Argument(help="The node's TOML file.")]


def serve(
    config: ConfigFile,
    init: Annotated[bool, typer.Option("--init", help="Write that file and a systemd unit, to start from.")] = False,
) -> None:
    """Run a DICOM node, which contours the scans that it is sent and sends on the results."""
    if init:
        from neckline.node.starter import write_starter

        say(f"Wrote {config} and {write_starter(config)}. Edit the first, then run this again without --init.")
        return
    from neckline.node.config import read_config
    from neckline.node.service import Node

    os.umask(0o077)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("neckline").setLevel(logging.INFO)
    Node(read_config(config)).run()


def queue(
    config: ConfigFile,
    job: Annotated[int | None, typer.Argument(help="The number of one job.")] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Run or send it again; if held, in spite of the gap.")] = False,
    case: Annotated[str | None, typer.Option(help='State the case of a target pass, as "T3 N1".')] = None,
    dismiss: Annotated[bool, typer.Option("--dismiss", help="Give it up.")] = False,
    link: Annotated[bool, typer.Option("--link", help="Print the link to the status page.")] = False,
) -> None:
    """List a node's jobs, or act on one."""
    from neckline.node.case import parse_case
    from neckline.node.config import LINK_NAME, read_config
    from neckline.node.queue import Queue
    from neckline.node.store import STORE_NAME, Store

    if retry + dismiss + (case is not None) > (job is not None):
        raise RefusedError("Give a job's number, and one of --retry, --case and --dismiss.")
    if not ((storage := read_config(config).storage) / STORE_NAME).exists():
        raise RefusedError("This node has not run yet. Start it with `neckline serve`.")
    if link:
        if not (storage / LINK_NAME).exists():
            raise RefusedError("The status page has not run yet. Check [status], and start the node.")
        typer.echo((storage / LINK_NAME).read_text(encoding="utf-8").strip())
        return
    with closing(Store(storage)) as store:
        jobs = Queue(store)
        if job is not None and case is not None:
            jobs.state_case(job, parse_case(case))
        elif job is not None and (retry or dismiss):
            (jobs.retry if retry else jobs.dismiss)(job)
        for each in reversed(jobs.jobs()) if job is None else [jobs.job(job)]:
            began = datetime.fromtimestamp(each.created)
            say(f"{each.id:>5}  {began:%Y-%m-%d %H:%M}  {each.kind:<11}{each.state:<11}{each.cause}".rstrip())
            if job is not None:
                say(f"CT series: {each.series}\nReport: {each.report or 'none'}")
        for arrival in jobs.arrivals() if job is None else []:
            ending = ", in a transfer that has not ended well so far" if arrival.broken_off else ""
            say(f"Arriving: {arrival.objects} object(s) from {arrival.caller}{ending}")
