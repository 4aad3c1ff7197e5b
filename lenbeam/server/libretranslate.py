"""LibreTranslate's protocol."""

import asyncio
from collections.abc import Callable
from operator import attrgetter
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.responses import Response

from lenbeam import Flag, Translation
from lenbeam.server.endpoints import ApiCall, Endpoints
from lenbeam.server.http.fields import Budget, Code, Preset
from lenbeam.server.languages import name_of
from lenbeam.server.storage.names import extension_of
from lenbeam.server.texts import TextResult

libretranslate_routes = Endpoints()
LEAST_BEAM_FOR_ALTERNATIVES = 4
# Some callers, such as Discourse, look for these codes in the list before they translate.
OTHER_CODES = {"nb": "no", "he": "iw"}


class Translating(Struct, kw_only=True):
    source: Annotated[Code, Meta(description="A language's code, or auto.", examples=["en"])]
    target: Annotated[Code, Meta(examples=["de"])]
    max_chars: Budget | None = None
    preset: Preset | None = None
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
    alternative_flags: Annotated[list[Any] | None, Meta(description="lenbeam's own.")] = None
    alignment: list[Any] | None = None
    alternative_alignments: list[Any] | None = None


@libretranslate_routes("POST /translate", takes="texts")
async def translate(call: ApiCall, given: Query) -> Translated:
    """Translate a text, or a list of them."""
    texts = [given.q] if isinstance(given.q, str) else given.q
    source = given.known_source()
    options = await given.options(call) | {"format": given.format, "alignment": given.alignment}
    if given.alternatives:
        # The whole beam, since some of it may not be fit to offer.
        beam = max(given.alternatives + 1, LEAST_BEAM_FOR_ALTERNATIVES)
        options |= {"n_best": beam, "beam": beam}
    work = call.service.texts.translate(texts, source, given.target, **options)
    results = await call.while_connected(work)
    call.bill(texts)

    def of_each_text(value_of: Callable[[TextResult], Any]) -> Any:
        values = [value_of(result) for result in results]
        return values[0] if isinstance(given.q, str) else values

    def of_the_best(value_of: Callable[[Translation], Any]) -> Any:
        return of_each_text(lambda result: value_of(result.translation))

    def of_the_others(value_of: Callable[[Translation], Any]) -> Any:
        count = given.alternatives
        return of_the_best(lambda best: list(map(value_of, _sound_alternatives(best)[:count])))

    answer = Translated(of_the_best(attrgetter("text")), of_the_best(_flags_of))
    if source is None:
        answer.detected_language = of_each_text(
            lambda result: _detected(result.source, result.confidence or 0)
        )
    if given.alternatives:
        answer.alternatives = of_the_others(attrgetter("text"))
        answer.alternative_flags = of_the_others(_flags_of)
    if given.alignment:
        answer.alignment = of_the_best(attrgetter("alignment"))
    if given.alignment and given.alternatives:
        answer.alternative_alignments = of_the_others(attrgetter("alignment"))
    return answer


def _sound_alternatives(best: Translation) -> list[Translation]:
    """The protocol's clients show no flags, so they get none that is worse than the best."""
    tolerated = best.flags | {Flag.BUDGET_MISSED}
    return [other for other in best.alternatives if other.flags <= tolerated]


def _flags_of(translation: Translation) -> list[Flag]:
    return sorted(translation.flags)


def _detected(code: str, confidence: float) -> Detected:
    return Detected(code, round(100 * confidence, 1))


class Sample(Struct):
    q: Annotated[str, Meta(examples=["The house is small."])]


@libretranslate_routes("POST /detect", takes="texts")
async def detect(call: ApiCall, given: Sample) -> list[Detected]:
    """Find which language a text is in. It is one of the server's, unless it surely is not."""
    best, *others = await call.service.texts.rank(given.q)
    likely = [(code, probability) for code, probability in others[:4] if probability >= 0.1]
    return [_detected(code, probability) for code, probability in [best, *likely]]


class Language(Struct, rename="camel", omit_defaults=True):
    code: str
    name: str
    targets: list[str]
    same_as: Annotated[str, Meta(description="lenbeam's own: the usual code, for another.")] = ""


@libretranslate_routes("GET /languages", "POST /languages", is_open=True)
def languages(call: ApiCall) -> list[Language]:
    """List the languages, each with those that it is translated into."""
    known = call.service.languages
    listed = []
    for code in known.codes:
        targets = known.targets_of(code)
        targets += [OTHER_CODES[target] for target in targets if target in OTHER_CODES]
        listed.append(Language(code, name_of(code), targets))
        if code in OTHER_CODES:
            listed.append(Language(OTHER_CODES[code], name_of(code), targets, same_as=code))
    return listed


class Upload(Translating, kw_only=True):
    file: UploadFile


class Link(Struct, rename="camel"):
    translated_file_url: str


@libretranslate_routes("POST /translate_file", takes="file")
async def translate_file(call: ApiCall, given: Upload) -> Link:
    """Translate a file. The answer comes when it is done, with the address of the result."""
    documents = call.service.documents
    languages = call.service.languages.for_document(given.known_source(), given.target)
    options = await given.options(call)
    job = await documents.start(call.owner, "", given.file, languages, **options)
    try:
        refusal = await call.while_connected(asyncio.wrap_future(job.ended))
    except BaseException:
        await asyncio.shield(run_in_threadpool(documents.remove, job.id))
        raise
    if refusal:
        raise refusal
    document = await run_in_threadpool(documents.get, job.id, "", call.owner)
    return Link(f"{call.request.base_url}download_file/{job.id}{extension_of(document.name)}")


@libretranslate_routes(
    "GET /download_file/{id}", is_open=True, media_type="application/octet-stream"
)
def download_file(call: ApiCall) -> Response:
    """Fetch a translated file. Its address is its secret, since clients send no key here."""
    documents = call.service.documents
    owner = call.service.keys.owner(call.key) if call.key else None
    id = call.id.partition(".")[0]
    return documents.download(documents.get(id, "", owner or None))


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
    takes_glossaries: bool


@libretranslate_routes("GET /frontend/settings", is_open=True)
def settings(call: ApiCall) -> Settings:
    """Get what a front end needs to know."""
    service = call.service
    known = service.languages
    known.check_any()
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
        takes_glossaries=service.glossaries.takes_any,
    )
