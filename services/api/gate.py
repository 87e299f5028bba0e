"""What every request passes before its route: the rules of access, and the limit on its body."""

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..settings import HttpOptions
from .access import Access, Refusal


class Gate:
    def __init__(self, app: ASGIApp, access: Access, options: HttpOptions) -> None:
        self._app = app
        self._access = access
        self._limit = options.max_body_mb << 20
        self._too_large = Refusal(413, f"the body is over {options.max_body_mb} MB; see --max-body-mb")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        if refusal := self._access.refusal(scope["path"], headers):
            return await _reply(refusal)(scope, receive, send)

        # A body need not state its length, so it is also measured as it comes.
        body, size, more = bytearray(), int(headers.get(b"content-length", 0)), True
        while more and size <= self._limit:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message["body"]
            size, more = len(body), message["more_body"]
        if size > self._limit:
            return await _reply(self._too_large)(scope, receive, send)

        unread = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)


def _reply(refusal: Refusal) -> JSONResponse:
    challenge = {"www-authenticate": "Bearer"} if refusal.status == 401 else None
    return JSONResponse({"detail": refusal.detail}, refusal.status, challenge)
