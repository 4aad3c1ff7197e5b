"""DeepL's protocol: texts, languages, usage and documents. glossaries.py has the rest."""

import re
import secrets
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.responses import Response

from lenbeam import Flag, Tags
from lenbeam.server.endpoints import ApiCall, Endpoints
from lenbeam.server.http.fields import Budget, Code, Preset
from lenbeam.server.languages import ServedLanguages, language_of, name_of
from lenbeam.server.refusal import Refusal
from lenbeam.server.storage.names import extension_of

deepl_routes = Endpoints()
NO_LIMIT = 10**12  # As DeepL reports it.
# Its clients refuse EN and PT as targets, so these are listed too.
VARIANTS = {"en": ["en-GB", "en-US"], "pt": ["pt-BR", "pt-PT"], "zh": ["zh-Hans"]}
FEATURES = {
    "translate_text": ["auto_detection", "glossary", "tag_handling"],
    "translate_document": ["auto_detection", "glossary"],
    "glossary": [],
}
LINE_BREAK = re.compile(r"(?<=\S)[ \t]*+\r?\n[ \t]*+(?=\S)")
PATIENCE = 1  # Seconds that a status waits for the end, since a client then sleeps for five.
Demand = Annotated[Any, Meta(description="Refused, since lenbeam cannot follow it.")]

# With no type, the model's own preset serves.
PRESET_OF_MODEL_TYPE = {
    "latency_optimized": "fast",
    "quality_optimized": "exact",
    "prefer_quality_optimized": "exact",
}


class Translating(Struct, kw_only=True):
    target_lang: Annotated[Code, Meta(examples=["DE"])]
    source_lang: Annotated[Code, Meta(description="By default, detected.", examples=["EN"])] = ""
    formality: Annotated[
        Literal["default", "prefer_more", "prefer_less", "more", "less"],
        Meta(description="A preference is ignored, and more and less are refused."),
    ] = "default"
    glossary_id: str = ""
    glossary_ids: Annotated[list[str], Meta(max_length=5)] = []
    style_id: Demand = None
    translation_memory_id: Demand = None
    custom_instructions: Demand = None
    max_chars: Budget | None = None
    preset: Preset | None = None
    model_type: Annotated[str, Meta(description="It picks a preset, as `preset` does.")] = ""

    def source(self) -> str | None:
        return None if self.source_lang.lower() in ("", "auto") else self.source_lang

    def glossary_source(self) -> str | None:
        return self.source()

    def is_fast(self) -> bool:
        return self.preset == "fast" if self.preset else self.model_type == "latency_optimized"

    async def options(self, call: ApiCall) -> dict[str, Any]:
        if self.formality in ("more", "less"):
            raise Refusal("'formality' is not supported for any 'target_lang'. Leave it out.")
        for name in "style_id", "translation_memory_id", "custom_instructions":
            if getattr(self, name):
                raise Refusal(f"'{name}' is not supported by this server.")
        ids = re.findall("[^,]+", ",".join([self.glossary_id, *self.glossary_ids]))
        if len(ids) > 5:
            raise Refusal("A request may use at most 5 glossaries.")
        glossary = await call.terms(ids, self.glossary_source(), self.target_lang)
        preset = self.preset or PRESET_OF_MODEL_TYPE.get(self.model_type)
        return {"max_chars": self.max_chars, "preset": preset, "glossary": glossary}


class Query(Translating, kw_only=True):
    text: Annotated[list[str], Meta(min_length=1, examples=[["The house is small."]])]
    split_sentences: Annotated[
        Literal["0", "1", "nonewlines", 0, 1] | None,
        Meta(description="By default 1, or nonewlines for HTML."),
    ] = None
    tag_handling: Literal["html", "xml"] | None = None
    outline_detection: bool = True
    ignore_tags: list[str] = []
    splitting_tags: list[str] = []
    non_splitting_tags: list[str] = []

    def splitting(self) -> str:
        if self.split_sentences is None:
            return "nonewlines" if self.tag_handling == "html" else "1"
        return str(self.split_sentences)

    def tags(self) -> Tags:
        return Tags(
            split=_element_names(self.splitting_tags),
            join=_element_names(self.non_splitting_tags),
            ignore=_element_names(self.ignore_tags),
            outline=self.outline_detection or self.tag_handling == "html",  # It is only for XML.
            line_breaks=self.splitting() == "1",
        )


def _element_names(lists: list[str]) -> list[str]:
    """A form sends them as one string, with commas."""
    return " ".join(lists).replace(",", " ").split()


class Translated(Struct):
    text: str
    detected_source_language: str
    billed_characters: int
    model_type_used: Literal["quality_optimized", "latency_optimized"]
    flags: list[Flag]


class Translations(Struct):
    translations: list[Translated]


@deepl_routes("POST /v2/translate", "GET /v2/translate", takes="texts")
async def translate(call: ApiCall, given: Query) -> Translations:
    """Translate some texts."""
    texts = given.text
    options = await given.options(call)
    if given.tag_handling:
        options |= {"format": given.tag_handling, "tags": given.tags()}
    elif given.splitting() != "1":
        texts = [LINE_BREAK.sub(" ", text) for text in texts]
        options["split"] = given.splitting() != "0" or options["glossary"] is not None
    work = call.service.texts.translate(texts, given.source(), given.target_lang, **options)
    results = await call.while_connected(work)
    call.bill(given.text)
    answers = [
        Translated(
            text=result.translation.text,
            detected_source_language=language_of(result.source).upper(),
            billed_characters=len(text),
            model_type_used="latency_optimized" if given.is_fast() else "quality_optimized",
            flags=sorted(result.translation.flags),
        )
        for text, result in zip(given.text, results, strict=True)
    ]
    return Translations(answers)


class Side(Struct):
    type: Literal["source", "target"] = "source"


class Language(Struct, omit_defaults=True):
    language: str
    name: str
    supports_formality: bool | None = None


@deepl_routes("GET /v2/languages", "POST /v2/languages")
def languages(call: ApiCall, given: Side) -> list[Language]:
    """List the source languages, or the target languages."""
    sources, targets = _codes(call.service.languages)
    if given.type == "source":
        return [Language(code.upper(), name_of(code)) for code in sorted(sources)]
    return [Language(code.upper(), name_of(code), False) for code in sorted(targets)]


class Resource(Struct):
    resource: Literal["translate_text", "translate_document", "glossary"]


class Support(Struct):
    lang: str
    name: str
    usable_as_source: bool
    usable_as_target: bool
    status: Literal["stable"]
    features: dict[str, dict[str, str]]


@deepl_routes("GET /v3/languages")
def supported_languages(call: ApiCall, given: Resource) -> list[Support]:
    """List the languages, and say of each whether it is a source and a target."""
    sources, targets = _codes(call.service.languages)
    features = {name: {"status": "stable"} for name in FEATURES[given.resource]}
    if given.resource == "glossary":
        targets = set(map(language_of, targets))
    return [
        Support(code, name_of(code), code in sources, code in targets, "stable", features)
        for code in sorted(sources | targets)
    ]


def _codes(known: ServedLanguages) -> tuple[set[str], set[str]]:
    """The sources and the targets. Only a target has a region or a script."""
    targets = {variant for code in known.targets for variant in VARIANTS.get(code, [code])}
    return set(map(language_of, known.sources)), targets | {"zh"}.intersection(known.targets)


class UsageReport(Struct):
    character_count: int
    character_limit: int
    document_count: int
    document_limit: int


@deepl_routes("GET /v2/usage", "POST /v2/usage")
async def usage(call: ApiCall) -> UsageReport:
    """Count what this key has translated since the server started. There is no quota."""
    used = call.service.usage
    return UsageReport(used.characters[call.owner], NO_LIMIT, used.documents[call.owner], NO_LIMIT)


class Upload(Translating, kw_only=True):
    file: UploadFile
    filename: Annotated[str, Meta(description="In place of the file's own name.")] = ""
    output_format: Annotated[str, Meta(description="Only the file's own extension.")] = ""
    glossary_source_lang: Annotated[
        Code, Meta(description="lenbeam's own: that of the glossary, if the file's is detected.")
    ] = ""

    def glossary_source(self) -> str | None:
        return self.source() or self.glossary_source_lang or None


class Handle(Struct):
    document_id: str
    document_key: str


@deepl_routes("POST /v2/document", takes="file")
async def upload_document(call: ApiCall, given: Upload) -> Handle:
    """Upload a file, and start its translation."""
    given.file.filename = given.filename or given.file.filename or ""
    extension = extension_of(given.file.filename)
    if given.output_format and extension != f".{given.output_format.lower()}":
        raise Refusal("'output_format' is not supported: a file comes back in its own format.")
    languages = call.service.languages.for_document(
        given.source(), given.target_lang, given.glossary_source()
    )
    options = await given.options(call)
    key = secrets.token_hex(32).upper()
    job = await call.service.documents.start(call.owner, key, given.file, languages, **options)
    return Handle(job.id, key)


class DocumentKey(Struct):
    document_key: str


class Status(Struct, omit_defaults=True):
    document_id: str
    status: Literal["queued", "translating", "done", "error"]
    progress: Annotated[float, Meta(description="lenbeam's own: from 0 to 1.")]
    seconds_remaining: int | None = None
    billed_characters: int | None = None
    filename: Annotated[str | None, Meta(description="lenbeam's own: the result's name.")] = None
    error_message: str | None = None
    interrupted: Annotated[
        bool, Meta(description="lenbeam's own: the error is only that the server stopped.")
    ] = False
    needs_another_file: Annotated[
        bool, Meta(description="lenbeam's own: the same file would get the same error.")
    ] = False
    flags: Annotated[dict[str, int] | None, Meta(description="How many texts have each.")] = None


@deepl_routes("POST /v2/document/{id}", "GET /v2/document/{id}")
async def document_status(call: ApiCall, given: DocumentKey) -> Status:
    """See how far a file's translation is."""
    documents = call.service.documents
    document = await documents.poll(call.id, given.document_key, call.owner, PATIENCE)
    status = Status(document.id, document.status, document.progress)
    if document.status == "translating":
        status.seconds_remaining = document.seconds_left
    elif document.status == "done":
        status.billed_characters = await run_in_threadpool(documents.characters, document)
        status.filename = document.name
        status.flags = msgspec.json.decode(document.flags or b"{}")
    elif document.status == "error":
        status.error_message = document.error
        status.interrupted = document.was_interrupted()
        status.needs_another_file = document.needs_another_file()
    return status


@deepl_routes(
    "POST /v2/document/{id}/result",
    "GET /v2/document/{id}/result",
    media_type="application/octet-stream",
)
def document_result(call: ApiCall, given: DocumentKey) -> Response:
    """Fetch a translated file."""
    documents = call.service.documents
    return documents.download(documents.get(call.id, given.document_key, call.owner))


@deepl_routes("DELETE /v2/document/{id}", status=204)
def delete_document(call: ApiCall, given: DocumentKey) -> None:
    """Stop a file's translation, and remove it at once. This route is lenbeam's own."""
    documents = call.service.documents
    documents.remove(documents.get(call.id, given.document_key, call.owner).id)
