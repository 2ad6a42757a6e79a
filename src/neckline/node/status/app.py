"""The status page's addresses. Only a POST changes anything, and the guard admits none from another site."""

import logging
from collections.abc import Callable
from urllib.parse import parse_qs

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from neckline.node.config import Config
from neckline.node.privacy import without_text
from neckline.node.status.form import Answers
from neckline.node.status.pages import Pages
from neckline.node.store import Store
from neckline.outcome.errors import RefusedError
from neckline.web.bodies import limited_body

log = logging.getLogger(__name__)

_MOST_BODY_BYTES = 2**16


def status_app(config: Config, store: Store) -> Starlette:
    pages = Pages(config, store)

    def route(path: str, show: Callable[[Request, Answers], Response], method: str = "GET") -> Route:
        async def answer(request: Request) -> Response:
            try:
                body = await limited_body(request, _MOST_BODY_BYTES) if method == "POST" else b""
                return await run_in_threadpool(show, request, parse_qs(body.decode(errors="replace")))
            except HTTPException as error:
                status, message = error.status_code, error.detail
            except RefusedError as refusal:
                status, message = 409, str(refusal)
            except Exception as error:  # the server would log its text
                log.error("The status page failed with %s", without_text(error))
                status, message = 500, "The page failed. The node's log says where."
            return pages.page(request, "message.html", status, message=message)

        return Route(path, answer, methods=[method])

    return Starlette(
        routes=[
            route("/", pages.queue),
            route("/status.css", pages.style),
            route("/jobs/{number:int}", pages.job),
            route("/jobs/{number:int}/report", pages.report),
            route("/jobs/{number:int}/{action}", pages.act, "POST"),
            route("/edits", pages.edits),
            route("/edits.csv", pages.csv),
        ]
    )
