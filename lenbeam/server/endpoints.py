"""What every route shares: its key, its limits, its errors, its metrics and its line in the log.

A route is a function of an `ApiCall` and a struct of fields. Its annotations check the request,
and describe it to OpenAPI. One that is not async runs in a thread.
"""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from lenbeam.server import metrics
from lenbeam.server.access import EVERYONE
from lenbeam.server.http import fields
from lenbeam.server.memory import Body
from lenbeam.server.refusal import NO_SNIFFING, Refusal, error_response, log, refusal_of
from lenbeam.server.service import Service
from lenbeam.server.storage.glossaries import Entries, direction_of

Output = TypeVar("Output")
Handler = TypeVar("Handler", bound=Callable[..., Any])
HUNG_UP = 499  # nginx's status for it, which only the metrics and the log ever see.


class ApiCall(NamedTuple):
    service: Service
    request: Request
    key: str  # As it was given. An open route has not checked it.
    owner: str
    response_headers: dict[str, str]  # A route may add to them.

    @property
    def id(self) -> str:
        return str(self.request.path_params["id"])

    def bill(self, texts: list[str]) -> None:
        self.service.usage.add(self.owner, sum(map(len, texts)))

    async def while_connected(self, work: Awaitable[Output]) -> Output:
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
        """Returns those of some glossaries. Where two have a term, the first holds."""
        if not ids:
            return None
        if source is None:
            raise Refusal("A glossary needs the source language: give source_lang, or source.")
        self.service.languages.resolve(source, target)
        direction = direction_of(source, target)
        read = self.service.glossaries.entries
        terms: Entries = {}
        for id in reversed(ids):
            terms |= await run_in_threadpool(read, self.owner, id, direction, status=400)
        return terms


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    handler: Callable[..., Any]
    fields: type[msgspec.Struct] | None
    status: int = 200
    is_open: bool = False  # Whether it needs no key.
    is_rated: bool = True  # Whether it counts towards --max-rate. An open one never does.
    takes: Literal["texts", "file", "glossary", None] = None
    media_type: str = "application/json"

    async def answer(self, service: Service, request: Request) -> Response:
        start = time.perf_counter()
        try:
            async with AsyncExitStack() as held:
                response = await self._answer(service, request, held)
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

    async def _answer(self, service: Service, request: Request, held: AsyncExitStack) -> Response:
        """`held` takes all that the request holds until it has its answer."""
        key = _key_in_header(request)
        self._refuse_early(service, key)
        allowance = service.uploads if self.takes == "file" else service.bodies
        body = held.enter_context(Body(allowance))
        is_upload = self.takes in ("file", "glossary")
        limit = service.limits.max_upload if is_upload else service.limits.max_body
        given = await fields.read(request, limit, body.add, held)

        key = key or fields.first(given, "api_key") or fields.first(given, "auth_key") or ""
        call = ApiCall(service, request, key, self._admit(service, request, key), {})
        arguments = [call, fields.convert(given, self.fields)] if self.fields else [call]
        del given  # Its unknown fields may be large.
        if self.takes == "glossary":
            await held.enter_async_context(service.glossary_turns.of_size(body.size))
        if inspect.iscoroutinefunction(self.handler):
            output = await self.handler(*arguments)
        else:
            output = await run_in_threadpool(self.handler, *arguments)
        return self._response(output, call.response_headers)

    def _refuse_early(self, service: Service, key: str) -> None:
        """Raises any refusal for which the body need not be read."""
        if key and not self.is_open:
            service.keys.owner(key)
        if self.takes == "texts":
            service.texts.check_room()
        elif self.takes == "file":
            service.documents.check_room()

    def _admit(self, service: Service, request: Request, key: str) -> str:
        """Checks the key and its rate, and returns the owner."""
        if self.is_open:
            return EVERYONE
        owner = service.keys.owner(key)
        if self.is_rated:
            address = request.client.host if request.client else ""
            service.rates.count(owner or address)
        return owner

    def _response(self, output: object, headers: dict[str, str]) -> Response:
        if isinstance(output, Response):
            return output
        if output is None:
            return Response(status_code=self.status)
        content = output if isinstance(output, str) else msgspec.json.encode(output)
        return Response(content, self.status, NO_SNIFFING | headers, self.media_type)


class Endpoints(list[Endpoint]):
    def __call__(self, *places: str, **traits: Any) -> Callable[[Handler], Handler]:
        """Adds a function at each place, such as "POST /translate"."""

        def add(handler: Handler) -> Handler:
            struct = handler.__annotations__.get("given")
            for method, path in map(str.split, places):
                self.append(Endpoint(method, path, handler, struct, **traits))
            return handler

        return add


def _key_in_header(request: Request) -> str:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() in ("deepl-auth-key", "bearer") else ""
