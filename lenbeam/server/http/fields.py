"""A request's fields, from its query and its body: JSON, a form, or a form with a file."""

import asyncio
import functools
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import AsyncExitStack, aclosing
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin
from urllib.parse import parse_qsl

import msgspec
from python_multipart.exceptions import FormParserError
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from lenbeam.server.refusal import Refusal

SILENCE = 30  # Seconds within which the next part of a body must come.
MOST_FIELDS = 100_000
# How clients write a list in a form: text[0], text[], or for objects dictionaries[0].entries.
ITEM = re.compile(r"(?P<list>\w+)\[(?P<index>\d*)\](?:[.\[](?P<part>\w+)\]?)?")
JSON_START = re.compile(rb'\s*\{\s*"')
Fields = TypeVar("Fields", bound=msgspec.Struct)


Code = Annotated[str, msgspec.Meta(max_length=35)]
Preset = Annotated[
    Literal["exact", "fast"], msgspec.Meta(description="lenbeam's own: fast prunes the search.")
]
Budget = Annotated[
    int,
    msgspec.Meta(ge=0, le=10**9, description="lenbeam's own: characters for each translation."),
]


class Repeated(list[Any]):
    """The values of one name in a form or a query."""


async def read(
    request: Request, limit: int, count_bytes: Callable[[int], None], held: AsyncExitStack
) -> dict[str, Any]:
    """Returns the fields. An empty or null one counts as one that is left out.

    Args:
        count_bytes: It is told the size of each part of the body, and may refuse it.
        held: It closes any upload.
    """
    query = request.scope["query_string"]
    if max(int(request.headers.get("content-length", 0)), len(query)) > limit:
        raise _too_large(limit)
    pairs = _form(query)
    content_type = request.headers.get("content-type", "").lower()
    async with aclosing(_chunks(request, limit, count_bytes)) as chunks:
        if content_type.startswith("multipart/form-data"):
            form = await _multipart(request, chunks, limit)
            held.push_async_callback(form.close)
            return _gathered(pairs + form.multi_items())
        body = b"".join([chunk async for chunk in chunks])
    if body and "json" in content_type:
        in_body = {name: value for name, value in _json(body).items() if value is not None}
        return _gathered(pairs) | in_body
    if JSON_START.match(body):  # As `curl -d` sends it, under the type of a form.
        raise Refusal("The body looks like JSON, so it needs Content-Type: application/json.")
    return _gathered(pairs + _form(body))


def first(fields: dict[str, Any], name: str) -> str | None:
    value = fields.get(name)
    value = value[0] if isinstance(value, Repeated) else value
    return value if isinstance(value, str) else None


def convert(fields: dict[str, Any], kind: type[Fields]) -> Fields:
    """Unknown fields are ignored, since clients send those of later versions of their protocol."""
    given = {}
    for name, (is_list, is_required) in _shapes(kind).items():
        value = fields.get(name)
        if isinstance(value, Repeated):
            value = list(value) if is_list or len(value) > 1 else value[0]
        elif is_list and isinstance(value, str):
            value = [value]
        if value is not None and (is_required or value != ""):
            given[name] = value
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(f"Invalid request: {error!s:.300}") from None


@functools.cache
def _shapes(kind: type[msgspec.Struct]) -> dict[str, tuple[bool, bool]]:
    def is_list(hint: Any) -> bool:
        return get_origin(get_args(hint)[0] if get_origin(hint) is Annotated else hint) is list

    return {each.name: (is_list(each.type), each.required) for each in msgspec.structs.fields(kind)}


async def _chunks(
    request: Request, limit: int, count_bytes: Callable[[int], None]
) -> AsyncGenerator[bytes]:
    size = 0
    async with aclosing(request.stream()) as stream:
        while True:
            try:
                async with asyncio.timeout(SILENCE):
                    chunk = await anext(stream)
            except TimeoutError:
                raise Refusal("The request's body did not arrive.", 408) from None
            if not chunk:
                return
            size += len(chunk)
            if size > limit:
                raise _too_large(limit)
            count_bytes(len(chunk))
            yield chunk


async def _multipart(request: Request, chunks: AsyncGenerator[bytes], limit: int) -> FormData:
    parser = MultiPartParser(request.headers, chunks, max_files=1, max_part_size=limit)
    try:
        return await parser.parse()
    except (MultiPartException, FormParserError, UnicodeError) as error:
        raise Refusal(f"The form is damaged: {error}") from None


def _json(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal(f"Invalid JSON: {error!s:.200}") from None


def _form(content: bytes) -> list[tuple[str, Any]]:
    """Starlette's own reader takes the UTF-8 that curl sends unescaped for Latin-1."""
    try:
        text = content.decode()
        return parse_qsl(text, True, errors="strict", max_num_fields=MOST_FIELDS) if text else []
    except UnicodeError:
        raise Refusal("The request is not in UTF-8.") from None
    except ValueError:
        raise Refusal("The request has too many fields.") from None


def _gathered(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Repeated] = {}
    objects: dict[tuple[str, str], dict[str, Any]] = {}
    for name, value in pairs:
        item = ITEM.fullmatch(name)
        if item is None:
            fields.setdefault(name, Repeated()).append(value)
        elif not item["part"]:
            fields.setdefault(item["list"], Repeated()).append(value)
        else:
            place = item["list"], item["index"]
            if place not in objects:
                objects[place] = {}
                fields.setdefault(item["list"], Repeated()).append(objects[place])
            objects[place][item["part"]] = value
    return fields


def _too_large(limit: int) -> Refusal:
    return Refusal(f"The request exceeds the limit of {limit:,} bytes.", 413)
