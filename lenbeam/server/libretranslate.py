"""LibreTranslate's protocol."""

import asyncio
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.responses import Response

from lenbeam import Flag, Translation
from lenbeam.server.endpoints import ApiCall, Endpoints
from lenbeam.server.http.fields import Budget, Code, Preset
from lenbeam.server.languages import name_of
from lenbeam.server.refusal import Refusal

routes = Endpoints()
BEAM = 4  # The library's default.


class Translating(Struct, kw_only=True):
    source: Annotated[Code, Meta(description="A language's code, or auto.", examples=["en"])]
    target: Annotated[Code, Meta(examples=["de"])]
    max_chars: Budget | None = None
    preset: Preset = "exact"
    glossary_id: Annotated[str, Meta(description="lenbeam's own: see /v3/glossaries.")] = ""

    def known_source(self) -> str | None:
        return None if self.source.lower() == "auto" else self.source

    async def options(self, call: ApiCall) -> dict[str, Any]:
        ids = [self.glossary_id] if self.glossary_id else []
        glossary = await call.terms(ids, self.known_source(), self.target)
        return {"max_chars": self.max_chars, "preset": self.preset, "glossary": glossary}


class Query(Translating, kw_only=True):
    q: Annotated[str | list[str], Meta(examples=["The house is small."])]
    format: Literal["text", "html"] = "text"
    alternatives: Annotated[int, Meta(ge=0, le=15, description="How many more, at most.")] = 0
    alignment: Annotated[bool, Meta(description="lenbeam's own: which word became which.")] = False


class Detected(Struct):
    language: str
    confidence: Annotated[float, Meta(ge=0, le=100)]


class Translated(Struct, rename="camel", omit_defaults=True):
    """If q is a list, each field is a list with a value for each text."""

    translated_text: str | list[str]
    flags: list[Flag | list[Flag]]
    detected_language: Detected | list[Detected] | None = None
    alternatives: list[str | list[str]] | None = None
    alignment: list[Any] | None = None


@routes("POST /translate", takes="texts")
async def translate(call: ApiCall, given: Query) -> Translated:
    """Translate a text, or a list of them."""
    texts = [given.q] if isinstance(given.q, str) else given.q
    source, count = given.known_source(), given.alternatives + 1
    options = await given.options(call) | {"format": given.format, "alignment": given.alignment}
    work = call.service.texts.translate(
        texts, source, given.target, n_best=count, beam=max(count, BEAM), **options
    )
    results = await call.while_connected(work)
    found = [each.translation for each in results]
    call.bill(texts)

    def shaped(values: list[Any]) -> Any:
        return values[0] if isinstance(given.q, str) else values

    answer = Translated(shaped([e.text for e in found]), shaped([sorted(e.flags) for e in found]))
    if source is None:
        answer.detected_language = shaped([_detected(e.source, e.confidence or 0) for e in results])
    if given.alternatives:
        answer.alternatives = shaped([_other_wordings(each) for each in found])
    if given.alignment:
        answer.alignment = shaped([each.alignment for each in found])
    return answer


def _other_wordings(best: Translation) -> list[str]:
    """Two hypotheses may give one text, as when a full stop that the source lacks is dropped."""
    return list(dict.fromkeys(each.text for each in (best, *best.alternatives)))[1:]


def _detected(code: str, confidence: float) -> Detected:
    return Detected(code, round(100 * confidence, 1))


class Sample(Struct):
    q: Annotated[str, Meta(examples=["The house is small."])]


@routes("POST /detect", takes="texts")
async def detect(call: ApiCall, given: Sample) -> list[Detected]:
    """Find which of the server's languages a text is in. The likeliest comes first."""
    best, *others = await call.service.texts.rank(given.q)
    return [_detected(*each) for each in [best, *(e for e in others[:4] if e[1] >= 0.1)]]


class Language(Struct):
    code: str
    name: str
    targets: list[str]


@routes("GET /languages", "POST /languages", is_open=True)
def languages(call: ApiCall) -> list[Language]:
    """List the languages, each with those that it is translated into."""
    known = call.service.languages
    return [Language(code, name_of(code), known.targets_of(code)) for code in known.codes]


class Upload(Translating, kw_only=True):
    file: UploadFile


class Link(Struct, rename="camel"):
    translated_file_url: str


@routes("POST /translate_file", takes="file")
async def translate_file(call: ApiCall, given: Upload) -> Link:
    """Translate a file. The answer comes when it is done, with the address of the result."""
    documents, options = call.service.documents, await given.options(call)
    id = await documents.start(
        call.owner, "", given.file, given.known_source(), given.target, **options
    )
    try:
        await call.while_connected(documents.wait(id))
    except BaseException:
        await asyncio.shield(run_in_threadpool(documents.remove, id))
        raise
    document = await run_in_threadpool(documents.get, id, "", call.owner)
    if document.error:
        raise Refusal(document.error)
    call.service.usage["document", call.owner] += 1
    suffix = document.name.rpartition(".")[2]
    return Link(f"{call.request.base_url}download_file/{id}.{suffix}")


@routes("GET /download_file/{id}", is_open=True, media_type="application/octet-stream")
def download_file(call: ApiCall) -> Response:
    """Fetch a translated file. Its address is its secret, since clients send no key here."""
    documents, owner = call.service.documents, call.key and call.service.keys.owner(call.key)
    return documents.download(documents.get(call.id.partition(".")[0], "", owner or None))


class Settings(Struct, rename="camel"):
    api_keys: bool
    key_required: bool
    char_limit: int
    files_translation: bool
    supported_files_format: list[str]
    frontend_timeout: int
    suggestions: bool
    language: dict[str, dict[str, str]]
    max_upload: int


@routes("GET /frontend/settings", is_open=True)
def settings(call: ApiCall) -> Settings:
    """Get what a front end needs to know."""
    service, known = call.service, call.service.languages
    source = "en" if "en" in known.sources else known.sources[0]
    pair = {"source": source, "target": (known.targets_of(source) or known.targets)[0]}
    return Settings(
        api_keys=service.keys.required,
        key_required=service.keys.required,
        char_limit=service.limits.max_body,
        files_translation=True,
        supported_files_format=service.documents.extensions,
        frontend_timeout=300,
        suggestions=False,
        language={side: {"code": code, "name": name_of(code)} for side, code in pair.items()},
        max_upload=service.limits.max_upload,
    )
