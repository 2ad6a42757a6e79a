"""The rating application's requests. Whatever is answered here, a rater may read."""

import base64
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from neckline.outcome.errors import RefusedError
from neckline.study.rating_scales import SCALES
from neckline.study.rating_store import rater_name
from neckline.web.bodies import limited_body
from neckline.workflows.review import Review

_STATIC = Path(__file__).parent / "static"
# Stated, since Python would ask the Windows registry, which may call a script plain text.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_MAX_BODY_BYTES = 4096
_CHUNK_BYTES = 2**22
_Body = TypeVar("_Body", bound=BaseModel)


class _Start(BaseModel, strict=True):
    rater: str


class _Score(BaseModel, strict=True):
    score: int = Field(ge=1)
    seconds: float = Field(ge=0, le=86_400)


def review_app(review: Review, tell_operator: Callable[[str], None]) -> Starlette:
    """The cause of a failure may name a patient's pseudonym, so it goes to `tell_operator` and not to the page."""

    def refused(request: Request, error: Exception) -> Response:
        tell_operator(str(error))
        return PlainTextResponse("The window where neckline runs says why.", 503)

    app = Starlette(
        routes=[
            Route("/api/review", _overview),
            Route("/api/start", _start, methods=["POST"]),
            Route("/api/cases/{case}/contour", _contour),
            Route("/api/cases/{case}/scan", _scan),
            Route("/api/cases/{case}/score", _score, methods=["POST"]),
            Route("/", _file),
            Route("/{name}", _file),
        ],
        exception_handlers={RefusedError: refused},
    )
    app.state.review = review
    return app


def _file(request: Request) -> Response:
    files = {path.name: path for path in _STATIC.iterdir() if path.suffix in _MEDIA_TYPES}
    if (path := files.get(request.path_params.get("name", "review.html"))) is None:
        raise HTTPException(404)
    return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])


def _overview(request: Request) -> Response:
    review: Review = request.app.state.review
    grades = [{"score": each.score, "label": each.label, "meaning": each.meaning} for each in SCALES[review.scale]]
    return JSONResponse({"count": len(review), "raters": review.raters(), "grades": grades})


async def _start(request: Request) -> Response:
    try:
        name = rater_name((await _body(request, _Start)).rater, ())
    except RefusedError as error:
        raise HTTPException(400, str(error)) from error
    rater, cases = await run_in_threadpool(request.app.state.review.start, name)
    return JSONResponse({"rater": rater, "cases": [asdict(case) for case in cases]})


def _contour(request: Request) -> Response:
    review, case = _case(request)
    contour = review.contour(case)
    bits = base64.b64encode(np.packbits(contour.mask).tobytes()).decode()
    return JSONResponse({**vars(contour), "mask": bits, "mask_shape": contour.mask.shape})


def _scan(request: Request) -> Response:
    review, case = _case(request)
    voxels = review.scan(case).hu.data.cast("B")

    def chunks() -> Iterator[memoryview]:
        return (voxels[at : at + _CHUNK_BYTES] for at in range(0, len(voxels), _CHUNK_BYTES))

    return StreamingResponse(chunks(), 200, {"Content-Length": str(len(voxels))}, "application/octet-stream")


async def _score(request: Request) -> Response:
    review, case = _case(request)
    given = await _body(request, _Score)
    if given.score > review.scale:
        raise HTTPException(400, f"The highest score is {review.scale}.")
    await run_in_threadpool(review.rate, case, given.score, given.seconds)
    return Response(status_code=204)


def _case(request: Request) -> tuple[Review, str]:
    review, case = request.app.state.review, request.path_params["case"]
    if case not in review:
        raise HTTPException(404, "There is no such case. Reload the page.")
    return review, case


async def _body(request: Request, kind: type[_Body]) -> _Body:
    body = await limited_body(request, _MAX_BODY_BYTES)
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise HTTPException(400, f"Expected JSON with a valid {' and '.join(kind.model_fields)}.") from error
