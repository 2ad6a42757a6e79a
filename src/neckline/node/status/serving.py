"""Running the status page beside the node."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from neckline.node.config import LINK_NAME, Config
from neckline.node.durable import replace_synced
from neckline.node.status.app import status_app
from neckline.node.store import Store
from neckline.web.guard import TOKEN, new_token
from neckline.web.server import LocalServer

log = logging.getLogger(__name__)


@contextmanager
def status_page(config: Config) -> Iterator[str]:
    """Yields the link. Its token lasts from start to start, so that a bookmark does, and never goes to the log."""
    link, page = config.storage / LINK_NAME, config.status
    kept = (
        link.read_text(encoding="ascii", errors="replace").strip("/ \r\n").rpartition("/")[2] if link.exists() else ""
    )
    # With a connection of its own, so that no page delays a sender.
    with closing(Store(config.storage)) as store:
        server = LocalServer(
            status_app(config, store),
            page.port,
            address=page.address,
            host=page.host,
            tls=(page.certificate, page.key) if page.certificate and page.key else None,
            token=kept if TOKEN.fullmatch(kept) else new_token(),
            setting="[status]",
        )
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            replace_synced(link, f"{server.url}\n".encode())
            log.info("The status page is on port %d. `neckline queue CONFIG --link` prints its link", server.port)
            yield server.url
        finally:
            server.stop()
            thread.join()
