"""Plain ASGI in front of FastAPI: access, the body's limit, and the short way through /predict."""

import json
from collections.abc import Callable
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from online_sgd.errors import BadRecordError

from ..served import Served
from ..settings import HttpOptions
from .access import Access, Refusal

_JSON = (b"content-type", b"application/json")


class Front:
    def __init__(self, app: ASGIApp, served: Served, options: HttpOptions, observe: Callable[[float], None]):
        self._app = app
        self._served = served
        self._observe = observe
        self._access = Access(options)
        self._limit = options.max_body_mb << 20
        self._too_large = Refusal(413, f"the body is over {options.max_body_mb} MB; see --max-body-mb")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, headers = scope["path"], dict(scope["headers"])
        if refusal := self._access.refusal(path, headers):
            return await _refuse(send, refusal)
        if int(headers.get(b"content-length", 0)) > self._limit:
            return await _refuse(send, self._too_large)

        message = await receive()
        if message.get("more_body"):
            message = await self._gather(message, receive)
        if message["type"] == "http.disconnect":
            return None
        if len(message["body"]) > self._limit:
            return await _refuse(send, self._too_large)

        # The route in FastAPI takes the rest: a bad record, or a model that is still compiling.
        if path == "/predict" and scope["method"] == "POST" and self._served.is_warm:
            began = perf_counter()
            try:
                reply = self._served.answer(message["body"])
            except BadRecordError:
                pass
            else:
                self._observe(perf_counter() - began)
                length = (b"content-length", b"%d" % len(reply))
                await send({"type": "http.response.start", "status": 200, "headers": (_JSON, length)})
                return await send({"type": "http.response.body", "body": reply})

        unread = [message]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    async def _gather(self, message: Message, receive: Receive) -> Message:
        """The whole body as one message, cut off soon after the limit."""
        body = bytearray(message["body"])
        while message.get("more_body") and len(body) <= self._limit:
            message = await receive()
            body += message.get("body", b"")
        return {"type": message["type"], "body": bytes(body)}


async def _refuse(send: Send, refusal: Refusal) -> None:
    body = json.dumps({"detail": refusal.detail}).encode()
    headers = [_JSON, (b"content-length", b"%d" % len(body))]
    if refusal.status == 401:
        headers.append((b"www-authenticate", b"Bearer"))
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
