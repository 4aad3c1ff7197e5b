"""Puts the routes and the pages together, and runs them until a signal stops it."""

import asyncio
import gc
import logging
import signal
import socket
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from types import FrameType

import msgspec
import uvicorn
from prometheus_client import generate_latest
from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response

from lenbeam.server import metrics, openapi
from lenbeam.server.audio import audio_routes
from lenbeam.server.deepl.glossaries import glossary_routes
from lenbeam.server.deepl.routes import deepl_routes
from lenbeam.server.endpoints import ApiCall, Endpoint, Endpoints
from lenbeam.server.frontend import frontend_routes, page_routes
from lenbeam.server.http.connection import Connection
from lenbeam.server.http.sites import SiteGuard, Sites
from lenbeam.server.libretranslate import libretranslate_routes
from lenbeam.server.refusal import Refusal, error_response, log
from lenbeam.server.service import Service

KEEP_ALIVE = 75  # Seconds. Longer than proxies keep an idle connection, so that they close it.
operator_routes = Endpoints()
GROUPS = {
    "LibreTranslate": libretranslate_routes,
    "DeepL": deepl_routes,
    "DeepL's glossaries": glossary_routes,
    "OpenAI's audio": audio_routes,
    "The web page": frontend_routes,
    "Operators": operator_routes,
}


@operator_routes("GET /health", is_open=True)
async def health(call: ApiCall) -> dict[str, str]:
    """See whether the server is up."""
    return {"status": "ok"}


@operator_routes("GET /metrics", is_rated=False, media_type="text/plain; version=0.0.4")
async def report(call: ApiCall) -> str:
    """Get the metrics, for Prometheus."""
    return generate_latest(metrics.registry).decode()


def start_logging(*, logs_requests: bool) -> None:
    logging.basicConfig(format="lenbeam: %(message)s")
    log.setLevel(logging.DEBUG if logs_requests else logging.INFO)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # It quotes the body.


class Server(uvicorn.Server):
    def __init__(self, service: Service, sites: Sites, most_open_files: int) -> None:
        self._service = service
        self._deadline = 0.0
        Connection.most_open = most_open_files * 3 // 4  # The rest are for documents and models.
        app = Starlette(
            routes=[
                *_api_routes(service),
                routing.Route("/openapi.json", _openapi),
                *page_routes(),
            ],
            middleware=_middleware(sites),
            exception_handlers={HTTPException: _no_route},
            lifespan=self._lifespan,
        )
        app.router.redirect_slashes = False
        config = uvicorn.Config(
            app,
            http=Connection,
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,  # It would show the query, and so texts and keys.
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE,
            timeout_graceful_shutdown=service.limits.stop_timeout,
        )
        super().__init__(config)

    def run_on(self, listener: socket.socket, stopping: Sequence[int]) -> None:
        """Serves until one of the `stopping` signals comes."""
        for number in stopping:  # uvicorn raises the signal again when it has stopped.
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self.handle_exit)
        self._service.documents.sweep()  # What a killed server left may be filling the disk.
        # A request passes through several threads. At each it may wait this long for a file's.
        sys.setswitchinterval(0.001)
        gc.freeze()  # So that no request waits while the collector walks all that was imported.
        host, port = listener.getsockname()[:2]
        log.info("serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
        self.run([listener])
        log.info("stopped")

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._deadline = self._deadline or time.monotonic() + self._service.limits.stop_timeout
        super().handle_exit(sig, frame)

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        documents = self._service.documents
        sweeping = asyncio.create_task(documents.sweep_for_ever())
        try:
            yield
            await documents.wait_for_all(self._deadline - time.monotonic())
        finally:
            sweeping.cancel()
            documents.close()


def _middleware(sites: Sites) -> list[Middleware]:
    guard = Middleware(SiteGuard, sites)
    if not sites.origins:
        return [guard]
    cors = Middleware(
        CORSMiddleware,
        allow_origins=sites.origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["Retry-After", "Content-Disposition", "ETag"],
    )
    return [guard, cors]


def _api_routes(service: Service) -> list[routing.Route]:
    by_path: dict[str, dict[str, Endpoint]] = {}
    for group in GROUPS.values():
        for endpoint in group:
            by_path.setdefault(endpoint.path, {})[endpoint.method] = endpoint
    return [_api_route(service, path, by_method) for path, by_method in by_path.items()]


def _api_route(service: Service, path: str, by_method: dict[str, Endpoint]) -> routing.Route:
    async def answer(request: Request) -> Response:
        method = "GET" if request.method == "HEAD" else request.method
        return await by_method[method].answer(service, request)

    return routing.Route(path, answer, methods=list(by_method))


def _openapi(request: Request) -> Response:
    return Response(msgspec.json.encode(openapi.describe(GROUPS)), media_type="application/json")


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = error_response(request.scope["path"], Refusal(error.detail, error.status_code))
    response.headers.update(error.headers or {})
    return response
