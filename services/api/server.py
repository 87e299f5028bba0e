"""The HTTP server, for a thread of its own."""

import asyncio
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from online_sgd.errors import Error

from ..served import Served
from ..settings import HttpOptions
from . import shortcut
from .access import Access
from .gate import Gate

GRACE_SECONDS = 1


def listen(options: HttpOptions) -> socket.socket:
    host, port = options.host, options.port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise Error(f"cannot listen on {host}:{port}: {error.strerror}; see --port, --host") from None


class Server:
    def __init__(
        self, app: ASGIApp, served: Served, options: HttpOptions, listener: socket.socket | None = None
    ) -> None:
        """Take the port at once, so that a clash is reported before anything is learned."""
        self._socket, host = listener or listen(options), options.host
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        self._loop: asyncio.AbstractEventLoop | None = None
        served.give_way = self._give_way
        access = Access(options)
        self._server = uvicorn.Server(
            uvicorn.Config(
                Gate(app, access, options),
                http=shortcut.protocol(served, access),
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                date_header=False,
                timeout_keep_alive=75,  # longer than load balancers keep an idle connection
                timeout_graceful_shutdown=GRACE_SECONDS,
            )
        )

    def run(self) -> None:
        with asyncio.Runner(loop_factory=self._server.config.get_loop_factory()) as runner:
            self._loop = runner.get_loop()
            runner.run(self._server.serve([self._socket]))

    def _give_way(self) -> None:
        """Block, and so leave the GIL alone, while the event loop answers the requests that have arrived."""
        if self._loop and not self._server.should_exit:
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._loop).result(0.1)

    def stop(self) -> None:
        self._server.should_exit = True
