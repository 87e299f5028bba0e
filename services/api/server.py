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


class Server:
    def __init__(self, app: ASGIApp, served: Served, options: HttpOptions) -> None:
        """Take the port at once, so that a clash is reported before anything is learned."""
        host, six = options.host, ":" in options.host
        try:
            family = socket.AF_INET6 if six else socket.AF_INET
            self._socket = socket.create_server((host, options.port), family=family, backlog=2048)
        except OSError as error:
            raise Error(
                f"cannot listen on {host}:{options.port}: {error.strerror}; see --port, --host"
            ) from None
        self.url = f"http://{f'[{host}]' if six else host}:{self._socket.getsockname()[1]}"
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
