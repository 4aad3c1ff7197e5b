"""What every route shares: its key, its limits, its errors, its metrics and its line in the log.

A route is a function of a `ApiCall` and a struct of fields. Its annotations check the request, and
describe it to OpenAPI. One that is not async runs in a thread.
"""

import asyncio
import inspect
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from lenbeam.server import metrics
from lenbeam.server.access import EVERYONE, Keys, Rates
from lenbeam.server.http import fields
from lenbeam.server.languages import ServedLanguages
from lenbeam.server.limits import Limits
from lenbeam.server.refusal import Refusal, log, refusal_of
from lenbeam.server.storage.documents import Documents
from lenbeam.server.storage.glossaries import Entries, Glossaries, direction_of
from lenbeam.server.texts import Texts

Answer = TypeVar("Answer")
Handler = TypeVar("Handler", bound=Callable[..., Any])
HUNG_UP = 499  # nginx's status for it, which only the metrics and the log ever see.


class Service(NamedTuple):
    limits: Limits
    keys: Keys
    rates: Rates
    languages: ServedLanguages
    texts: Texts
    glossaries: Glossaries
    documents: Documents
    usage: Counter[tuple[str, str]]  # Of characters and of documents, by owner.


class ApiCall(NamedTuple):
    service: Service
    request: Request
    key: str  # As it was given. An open route has not checked it.
    owner: str

    @property
    def id(self) -> str:
        return str(self.request.path_params["id"])

    def bill(self, texts: list[str]) -> None:
        self.service.usage["character", self.owner] += (size := sum(map(len, texts)))
        metrics.characters.inc(size)

    async def while_connected(self, work: Awaitable[Answer]) -> Answer:
        """Cancels the work if the client hangs up."""
        task = asyncio.ensure_future(work)
        hang_up = asyncio.ensure_future(self.request.receive())  # Nothing else follows the body.
        try:
            await asyncio.wait([task, hang_up], return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise ClientDisconnect
            return task.result()
        finally:
            task.cancel()
            hang_up.cancel()

    async def terms(self, ids: list[str], source: str | None, target: str) -> Entries | None:
        """Those of some glossaries. Where two have a term, the first holds."""
        if not ids:
            return None
        if source is None:
            raise Refusal("A glossary needs the source language.")
        self.service.languages.resolve(source, target)
        terms: Entries = {}
        for id in reversed(ids):
            arguments = self.owner, id, direction_of(source, target), 400
            terms |= await run_in_threadpool(self.service.glossaries.entries, *arguments)
        return terms


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    handler: Callable[..., Any]
    fields: type[msgspec.Struct] | None
    status: int = 200
    is_open: bool = False  # Whether it needs no key.
    takes: Literal["texts", "file", "glossary", None] = None
    media_type: str = "application/json"

    async def answer(self, service: Service, request: Request) -> Response:
        start = time.perf_counter()
        try:
            async with AsyncExitStack() as files:
                response = await self._answer(service, request, files)
        except ClientDisconnect:
            response = Response(status_code=HUNG_UP)
        except asyncio.CancelledError:  # It has outlasted --stop-timeout.
            response = error_response(self.path, Refusal("The server is stopping.", 503, 1))
        except Exception as error:
            response = error_response(self.path, refusal_of(error))
        seconds = time.perf_counter() - start
        metrics.requests.labels(self.path, response.status_code).inc()
        metrics.seconds.labels(self.path).observe(seconds)
        log.debug("%s %s %d %.1f ms", self.method, self.path, response.status_code, 1000 * seconds)
        return response

    async def _answer(self, service: Service, request: Request, files: AsyncExitStack) -> Response:
        # All that can be refused before the body is read, is.
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        key = key.strip() if scheme.lower() in ("deepl-auth-key", "bearer") else ""
        if key and not self.is_open:
            service.keys.owner(key)
        if self.takes == "texts":
            service.texts.check_room()
        elif self.takes == "file":
            service.documents.check_room()
        is_large = self.takes in ("file", "glossary")
        limit = service.limits.max_upload if is_large else service.limits.max_body
        given = await fields.read(request, limit, files)
        key = key or fields.first(given, "api_key") or fields.first(given, "auth_key") or ""
        owner = EVERYONE if self.is_open else service.keys.owner(key)
        if not self.is_open:
            service.rates.count(owner or (request.client.host if request.client else ""))
        call = ApiCall(service, request, key, owner)
        arguments = [call, fields.convert(given, self.fields)] if self.fields else [call]
        if inspect.iscoroutinefunction(self.handler):
            answer = await self.handler(*arguments)
        else:
            answer = await run_in_threadpool(self.handler, *arguments)
        if isinstance(answer, Response):
            return answer
        if answer is None:
            return Response(status_code=self.status)
        content = answer if isinstance(answer, str) else msgspec.json.encode(answer)
        return Response(
            content, self.status, {"X-Content-Type-Options": "nosniff"}, self.media_type
        )


class Endpoints(list[Endpoint]):
    def __call__(self, *places: str, **traits: Any) -> Callable[[Handler], Handler]:
        """Adds a function at each place, such as "POST /translate"."""

        def add(handler: Handler) -> Handler:
            kind = handler.__annotations__.get("given")
            for method, path in map(str.split, places):
                self.append(Endpoint(method, path, handler, kind, **traits))
            return handler

        return add


def error_name(path: str) -> str:
    """DeepL's protocol has the paths with a version."""
    return "message" if re.match(r"/v\d+/", path) else "error"


def error_response(path: str, refusal: Refusal) -> Response:
    headers = {"X-Content-Type-Options": "nosniff"}
    if refusal.retry_after:
        headers["Retry-After"] = str(refusal.retry_after)
    content = msgspec.json.encode({error_name(path): refusal.message})
    return Response(content, refusal.status, headers, "application/json")
