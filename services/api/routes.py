"""The HTTP routes."""

import asyncio
import json
import threading
from collections.abc import Callable, Iterable
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.registry import Collector

from online_sgd.errors import BadRecordError, Error

from ..served import Served
from ..settings import HttpOptions
from . import reference
from .intake import Intake
from .schemas import Accepted, Health, Prediction, Summary, problems, records_body


def create_app(
    served: Served,
    options: HttpOptions,
    status: Callable[[], dict[str, Any]],
    collectors: Iterable[Collector],
    intake: Intake | str,
) -> FastAPI:
    """`status` adds to /model; `collectors` make /metrics. A string as `intake` says why /learn is off."""
    app = FastAPI(title="online-sgd", version=version("online-sgd"), docs_url=None, redoc_url=None)
    settings = served.model.settings
    registry = CollectorRegistry()
    for collector in collectors:
        registry.register(collector)
    one_copy = threading.Lock()

    @app.exception_handler(Error)
    async def explain(_: Request, error: Error) -> Response:
        return _json({"detail": str(error)}, 422 if isinstance(error, BadRecordError) else 503)

    @app.post(
        "/predict",
        response_model=Prediction | list[Prediction],
        responses=problems(401, 403, 413, 422),
        openapi_extra=records_body(settings, labelled=False),
    )
    async def predict(request: Request) -> Response:
        """Predict for one record, or for a list of them from one state of the model."""
        while not served.is_warm:
            await asyncio.sleep(0.02)
        return Response(served.answer(await request.body()), media_type="application/json")

    @app.post(
        "/learn",
        status_code=202,
        responses=problems(401, 403, 413, 422, 503),
        openapi_extra=records_body(settings, labelled=True),
    )
    async def learn(request: Request) -> Accepted:
        """Append a record, or a list, to the log. If one is bad, none is written."""
        if isinstance(intake, str):
            raise HTTPException(403, intake)
        return Accepted(accepted=await asyncio.to_thread(intake.take, await request.body()))

    @app.get("/model", response_model=Summary, responses=problems(401, 403))
    def model() -> Response:
        """The model's quality, largest weights and settings, its place in the log, and any problems."""
        with one_copy:
            with served.advancing:
                glance, beside = served.glance(), status()
            return _json(glance.summary() | beside)

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        """Metrics for Prometheus."""
        return Response(generate_latest(registry), media_type="text/plain; version=0.0.4; charset=utf-8")

    @app.get("/healthz")
    async def healthz() -> Health:
        """The process is alive. It exits if its learner dies, so any reply is a good one."""
        return Health(status="alive")

    @app.get("/readyz", responses=problems(503))
    async def readyz() -> Health:
        """The model is loaded and compiled, and has learned --ready-examples."""
        if not served.is_warm:
            raise HTTPException(503, "the model is being compiled")
        if (examples := served.model.examples) < options.ready_examples:
            raise HTTPException(503, f"learned {examples} of {options.ready_examples} (--ready-examples)")
        return Health(status="ready")

    @app.get("/docs", include_in_schema=False)
    def docs() -> HTMLResponse:
        return HTMLResponse(reference.render(app.openapi()))

    return app


def _json(content: object, status: int = 200) -> Response:
    # ASCII only: names come from data, and may hold half a surrogate pair.
    return Response(json.dumps(content), status, media_type="application/json")
