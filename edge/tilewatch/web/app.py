"""The page's routes. Those that touch the disk or pixels run on threads."""

import json
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tilewatch.errors import OutOfMemory, TilewatchError
from tilewatch.records.parts import PartResult
from tilewatch.records.review import Label, Search
from tilewatch.support.memory import is_out_of_memory
from tilewatch.web.backend import Backend
from tilewatch.web.metrics import Metrics
from tilewatch.web.pictures import full_bmp, heat_png, preview_jpeg
from tilewatch.web.spreadsheet import history_csv

T = TypeVar("T")


class _Routes:
    def __init__(self, backend: Backend, metrics: Metrics) -> None:
        self._backend, self._metrics = backend, metrics
        self._preview = lru_cache(maxsize=4)(self._make_preview)

    def live(self, _: Request) -> Response:
        latest, trend = self._backend.live()
        status = self._backend.status().to_record()
        return _Json({"latest": latest.to_record() if latest else None, "trend": trend, "status": status})

    def results(self, request: Request) -> Response:
        results = self._backend.search(Search.model_validate(dict(request.query_params)))
        return _Json([self._entry(result) for result in results])

    def results_csv(self, request: Request) -> Response:
        rows = history_csv(self._backend, Search.model_validate(dict(request.query_params)))
        download = {"content-disposition": 'attachment; filename="results.csv"'}
        return StreamingResponse(rows, media_type="text/csv", headers=download)

    def result(self, request: Request) -> Response:
        return _Json(self._entry(_found(self._backend.result(_seq(request)))))

    def preview(self, request: Request) -> Response:
        # Frames that the journal refused all have seq 0.
        seq = _seq(request)
        jpeg, size = self._preview(seq) if seq else self._make_preview(seq)
        return Response(jpeg, media_type="image/jpeg", headers={"frame-size": size})

    def frame(self, request: Request) -> Response:
        return Response(full_bmp(_found(self._backend.pixels(_seq(request)))), media_type="image/bmp")

    def heat(self, request: Request) -> Response:
        rgba = _found(self._backend.heat(_seq(request)))
        # Most good parts have nothing to show, and blending that in would cost a browser more than the frame.
        return Response(heat_png(rgba), media_type="image/png") if rgba[..., 3].any() else Response(None, 204)

    async def label(self, request: Request) -> Response:
        label = Label.model_validate_json(await request.body()) if request.method == "PUT" else None
        if not await run_in_threadpool(self._backend.set_label, _seq(request), label):
            raise HTTPException(404, "This frame was not kept, so it cannot be labelled.")
        return await run_in_threadpool(self.result, request)

    def metrics(self, _: Request) -> Response:
        return Response(self._metrics.exposition(), media_type=CONTENT_TYPE_LATEST)

    def _entry(self, result: PartResult) -> dict[str, object]:
        is_kept, label = self._backend.keeping(result.seq)
        return {"record": result.to_record(), "kept": is_kept, "label": label.model_dump() if label else None}

    def _make_preview(self, seq: int) -> tuple[bytes, str]:
        pixels = _found(self._backend.pixels(seq))
        return preview_jpeg(pixels), f"{pixels.shape[1]}x{pixels.shape[0]}"


class _Json(JSONResponse):
    def render(self, content: object) -> bytes:
        # Escaped to ASCII, since a replayed file's name need not be valid Unicode.
        return json.dumps(content, separators=(",", ":")).encode()


def _seq(request: Request) -> int:
    seq: int = request.path_params["seq"]
    return _found(seq if seq < 2**63 else None)


def _found(thing: T | None) -> T:
    if thing is None:
        raise HTTPException(404, "The station does not have this, or no longer has it.")
    return thing


def _invalid(_: Request, error: Exception) -> Response:
    assert isinstance(error, ValidationError)
    first = error.errors()[0]
    where = f"{first['loc'][0]}: " if first["loc"] else ""
    return PlainTextResponse(where + first["msg"].removeprefix("Value error, "), 400)


def _unavailable(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(OutOfMemory("show this") if is_out_of_memory(error) else error), 503)


def build_app(backend: Backend, metrics: Metrics) -> Starlette:
    routes, result = _Routes(backend, metrics), "/api/results/{seq:int}"
    return Starlette(
        routes=[
            Route("/api/live", routes.live),
            Route("/api/results", routes.results),
            Route("/api/results.csv", routes.results_csv),
            Route(result, routes.result),
            Route(f"{result}/preview.jpg", routes.preview),
            Route(f"{result}/frame.bmp", routes.frame),
            Route(f"{result}/heat.png", routes.heat),
            Route(f"{result}/label", routes.label, methods=["PUT", "DELETE"]),
            Route("/metrics", routes.metrics),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ],
        exception_handlers={
            ValidationError: _invalid,
            ClientDisconnect: _unavailable,
            TilewatchError: _unavailable,
            OSError: _unavailable,
            MemoryError: _unavailable,
        },
    )
