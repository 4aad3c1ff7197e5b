"""Puts the routes and the pages together, and runs them until a signal stops it."""

import asyncio
import gc
import ipaddress
import logging
import signal
import socket
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path
from types import FrameType
from typing import Any

import msgspec
import uvicorn
from prometheus_client import generate_latest
from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from lenbeam import OptionError, Translator
from lenbeam.server import libretranslate, metrics, openapi
from lenbeam.server.access import Keys, Rates
from lenbeam.server.deepl.glossaries import glossary_routes
from lenbeam.server.deepl.routes import deepl_routes
from lenbeam.server.endpoints import ApiCall, Endpoint, Endpoints, Service, error_response
from lenbeam.server.http.connection import Connection
from lenbeam.server.languages import ServedLanguages
from lenbeam.server.limits import Limits
from lenbeam.server.refusal import Refusal, log
from lenbeam.server.storage.database import Store
from lenbeam.server.storage.documents import Documents
from lenbeam.server.storage.glossaries import Glossaries
from lenbeam.server.texts import Texts

STATIC = Path(__file__).with_name("static")
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
KEEP_ALIVE = 75  # Seconds. Longer than proxies keep an idle connection, so that they close it.
operators = Endpoints()
GROUPS = {
    "LibreTranslate": libretranslate.routes,
    "DeepL": deepl_routes,
    "DeepL's glossaries": glossary_routes,
    "Operators": operators,
}


@operators("GET /health", is_open=True)
async def health(call: ApiCall) -> dict[str, str]:
    """See whether the server is up."""
    return {"status": "ok"}


@operators("GET /metrics", is_open=True, media_type="text/plain; version=0.0.4")
async def report(call: ApiCall) -> str:
    """Get the metrics, for Prometheus."""
    return generate_latest(metrics.registry).decode()


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family, backlog=2048)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise OptionError(f"cannot listen on {host}, port {port}: {cause}") from None


def warn_if_open(host: str, has_keys: bool) -> None:
    if not (has_keys or ipaddress.ip_address(host).is_loopback):
        log.warning(
            "warning: with no API key, anyone who can reach %s may use this server and read its "
            "glossaries: give --api-key-file",
            host,
        )


class Server(uvicorn.Server):
    def __init__(
        self,
        translators: Mapping[str, Translator],
        max_models: int,
        keys: Keys,
        data: Path,
        limits: Limits,
        origins: Sequence[str],
    ) -> None:
        languages, store = ServedLanguages(translators), Store(data)
        self._service = Service(
            limits,
            keys,
            Rates(limits.max_rate),
            languages,
            Texts(languages, limits, max_models),
            Glossaries(store, limits.max_glossaries),
            Documents(data / "documents", store, languages, limits),
            Counter(),
        )
        self._deadline = 0.0
        cors = Middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "Content-Disposition"],
        )
        app = Starlette(
            routes=[*_api(self._service), *_pages()],
            middleware=[cors] if origins else [],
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
            timeout_graceful_shutdown=limits.stop_timeout,
        )
        super().__init__(config)

    def run_on(self, listener: socket.socket, stopping: Sequence[int], logs_requests: bool) -> None:
        """Until one of the `stopping` signals comes."""
        logging.basicConfig(format="lenbeam: %(message)s")
        log.setLevel(logging.DEBUG if logs_requests else logging.INFO)
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # It quotes the body.
        host, port = listener.getsockname()[:2]
        warn_if_open(host, self._service.keys.required)
        for number in stopping:  # uvicorn raises the signal again when it has stopped.
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self.handle_exit)
        # A request passes through several threads. At each it may wait this long for a file's.
        sys.setswitchinterval(0.001)
        gc.freeze()  # So that no request waits while the collector walks all that was imported.
        log.info("serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
        self.run([listener])
        log.info("stopped")

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._deadline = self._deadline or time.monotonic() + self._service.limits.stop_timeout
        super().handle_exit(sig, frame)

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        sweeping = asyncio.create_task(self._service.documents.sweep_for_ever())
        try:
            yield
            await self._service.documents.wait_for_all(self._deadline - time.monotonic())
        finally:
            sweeping.cancel()
            self._service.documents.close()


def _api(service: Service) -> list[routing.Route]:
    def at(path: str, methods: dict[str, Endpoint]) -> routing.Route:
        async def answer(request: Request) -> Response:
            return await methods[request.method.replace("HEAD", "GET")].answer(service, request)

        return routing.Route(path, answer, methods=list(methods))

    paths: dict[str, dict[str, Endpoint]] = {}
    for route in (route for group in GROUPS.values() for route in group):
        paths.setdefault(route.path, {})[route.method] = route
    return [at(*each) for each in paths.items()]


def _pages() -> list[routing.Route]:
    """Each file is named here, so no request's path becomes a file's."""

    def file(address: str, path: Path) -> routing.Route:
        return routing.Route(address, lambda _: FileResponse(path, headers=PAGE_HEADERS))

    def description(request: Request) -> Response:
        content = msgspec.json.encode(openapi.describe(GROUPS))
        return Response(content, media_type="application/json")

    package: Any = find_spec("swagger_ui")
    swagger = Path(package.origin).with_name("static")
    assets = [*STATIC.iterdir(), swagger / "swagger-ui.css", swagger / "swagger-ui-bundle.js"]
    return [
        file("/", STATIC / "index.html"),
        file("/docs", STATIC / "docs.html"),
        routing.Route("/openapi.json", description),
        *(file(f"/static/{each.name}", each) for each in assets if each.suffix != ".html"),
    ]


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = error_response(request.scope["path"], Refusal(error.detail, error.status_code))
    response.headers.update(error.headers or {})
    return response
