"""Reading what a request brings."""

from starlette.exceptions import HTTPException
from starlette.requests import Request


async def limited_body(request: Request, most_bytes: int) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise HTTPException(413)
    return body
