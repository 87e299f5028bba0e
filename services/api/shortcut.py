"""The short way through POST /predict.

A task and three ASGI messages cost several times what a prediction does. So a plain request is answered
from the parser's callbacks, and anything else, every error included, takes uvicorn's usual way to the route.
"""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..served import Served
from .access import Access

LARGEST_BODY = 64 << 10
_REPLY = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n%b\r\n%b"


def protocol(served: Served, access: Access) -> type[HttpToolsProtocol]:
    class Shortcut(HttpToolsProtocol):
        _body: bytes | None = None  # while a request is on the short way

        def on_headers_complete(self) -> None:
            if self.url == b"/predict" and self._is_plain():
                self._body = b""
            else:
                super().on_headers_complete()

        def on_body(self, body: bytes) -> None:
            if self._body is None:
                super().on_body(body)
            else:
                self._body += body

        def on_message_complete(self) -> None:
            body, self._body = self._body, None
            if body is None:
                return super().on_message_complete()
            try:
                reply = served.answer(body)
            except Exception:
                super().on_headers_complete()
                super().on_body(body)
                return super().on_message_complete()
            stays = self.parser.should_keep_alive() and self.parser.get_http_version() == "1.1"
            self.transport.write(_REPLY % (len(reply), b"" if stays else b"connection: close\r\n", reply))
            if not stays:
                self.transport.close()
            return self.on_response_complete()

        def _is_plain(self) -> bool:
            headers = dict(self.headers)
            return (
                self.parser.get_method() == b"POST"
                and 0 < int(headers.get(b"content-length", 0)) <= LARGEST_BODY
                and served.is_warm
                # Replies must leave in order, and not pile up for a client that does not read them.
                and (self.cycle is None or self.cycle.response_complete)
                and not (self.flow.write_paused or self.expect_100_continue or self.parser.should_upgrade())
                and not access.refusal("/predict", headers)
            )

    return Shortcut
