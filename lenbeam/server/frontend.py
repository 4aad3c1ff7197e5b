"""The web page: its files, and the one route that only it needs."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct
from starlette import routing
from starlette.responses import FileResponse

from lenbeam import parse_glossary
from lenbeam.server.endpoints import ApiCall, Endpoints
from lenbeam.server.http.fields import Code
from lenbeam.server.refusal import NO_SNIFFING

STATIC = Path(__file__).with_name("static")
PAGE_HEADERS = NO_SNIFFING | {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",  # With no-referrer, some browsers send the Origin "null".
    "Cache-Control": "no-cache",
}
frontend_routes = Endpoints()


class GlossaryText(Struct):
    text: Annotated[str, Meta(examples=["English,German\ncar,Kraftwagen"])]
    source: Annotated[Code, Meta(examples=["en"])]
    target: Annotated[Code, Meta(examples=["de"])]


class GlossaryTerms(Struct):
    terms: list[list[str]]  # Each is a term and its translation.


@frontend_routes("POST /frontend/read-glossary", takes="glossary")
def read_glossary(call: ApiCall, given: GlossaryText) -> GlossaryTerms:
    """Read some rows as a glossary's file is read, and store nothing."""
    terms = parse_glossary(given.text, given.source, given.target, name="The new rows")
    return GlossaryTerms([list(entry) for entry in terms.items()])


def page_routes() -> Iterator[routing.Route]:
    """Each file is named here, so no request's path becomes a file's."""
    yield _file_route("/", STATIC / "index.html")
    yield _file_route("/docs", STATIC / "docs.html")
    package: Any = find_spec("swagger_ui")
    swagger = Path(package.origin).with_name("static")
    for path in *STATIC.iterdir(), swagger / "swagger-ui.css", swagger / "swagger-ui-bundle.js":
        if path.suffix != ".html":
            yield _file_route(f"/static/{path.name}", path)


def _file_route(address: str, path: Path) -> routing.Route:
    return routing.Route(address, lambda _: FileResponse(path, headers=PAGE_HEADERS))
