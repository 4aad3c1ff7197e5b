"""The OpenAPI description, from the routes' own annotations and docstrings."""

from collections.abc import Mapping
from typing import Any, get_args

import msgspec
from starlette.responses import Response

from lenbeam import __version__
from lenbeam.server.endpoints import Endpoint, Endpoints
from lenbeam.server.refusal import error_name, is_openais

SCHEMES = {
    "header": {
        "type": "http",
        "scheme": "bearer",
        "description": "Or DeepL-Auth-Key as the scheme.",
    },
    "field": {"type": "apiKey", "in": "query", "name": "api_key", "description": "Or in the body."},
}


def describe(groups: Mapping[str, Endpoints]) -> dict[str, Any]:
    routes = [(tag, route) for tag, group in groups.items() for route in group]
    kinds = [route.fields for _, route in routes if route.fields]
    kinds += [kind for _, route in routes if (kind := _answer_of(route))]
    schemas, components = msgspec.json.schema_components(
        kinds,
        ref_template="#/components/schemas/{name}",
        schema_hook=lambda _: {"type": "string", "format": "binary"},  # An upload.
    )
    known: dict[Any, Any] = dict(zip(kinds, schemas, strict=True))
    paths: dict[str, Any] = {}
    for tag, route in routes:
        operation: dict[str, Any] = {
            "tags": [tag],
            "summary": route.handler.__doc__,
            "security": [] if route.is_open else [{}, *({name: []} for name in SCHEMES)],
            "responses": _responses(route, known.get(_answer_of(route))),
        }
        operation |= _request(route, known.get(route.fields), components)
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    about = "Protocols of LibreTranslate, DeepL and OpenAI. A key is needed if the server has any."
    return {
        "openapi": "3.1.0",
        "info": {"title": "lenbeam", "version": __version__, "description": about},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": SCHEMES},
    }


def _answer_of(route: Endpoint) -> Any:
    if route.media_type != "application/json":
        return None
    answer = route.handler.__annotations__["return"]
    kinds = get_args(answer)
    return kinds[0] if Response in kinds else answer  # A field may ask for another media type.


def _request(route: Endpoint, schema: Any, components: dict[str, Any]) -> dict[str, Any]:
    id = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
    parameters = [id] if "{id}" in route.path else []
    if schema and route.method in ("GET", "DELETE"):
        own = components[schema["$ref"].rpartition("/")[2]]
        for name, each in own["properties"].items():
            required = name in own["required"]
            parameters.append({"name": name, "in": "query", "required": required, "schema": each})
    elif schema:
        kinds = ["application/json", "application/x-www-form-urlencoded"]
        kinds = ["multipart/form-data"] if route.takes == "file" else kinds
        kinds = kinds[:1] if route.path.startswith("/v3/") else kinds
        content = {kind: {"schema": schema} for kind in kinds}
        return {"parameters": parameters, "requestBody": {"content": content}}
    return {"parameters": parameters}


def _responses(route: Endpoint, schema: Any) -> dict[str, Any]:
    success: dict[str, Any] = {"description": "Success."}
    if route.status != 204:
        success["content"] = {route.media_type: {"schema": schema} if schema else {}}
    name = error_name(route.path)
    kind = "object" if is_openais(route.path) else "string"
    shape = {"type": "object", "properties": {name: {"type": kind}}, "required": [name]}
    content = {"application/json": {"schema": shape}}
    causes = {
        "4XX": "Refused: bad input or another host (400), a wrong key or origin (403), an unknown "
        "id (404), too large (413), or too many requests (429, with Retry-After).",
        "5XX": "A model cannot be loaded or a document is not ready (503), or the disk is full "
        "(507).",
    }
    errors = {status: {"description": each, "content": content} for status, each in causes.items()}
    return {str(route.status): success} | errors
