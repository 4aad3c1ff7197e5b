"""DeepL's glossaries. Those of version 2 have one language pair, and both versions share them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from lenbeam.server.endpoints import ApiCall, Endpoints
from lenbeam.server.http.fields import Code
from lenbeam.server.refusal import Refusal
from lenbeam.server.storage.glossaries import (
    Dictionary,
    Direction,
    Entries,
    Glossary,
    direction_of,
    parse_entries,
)

glossary_routes = Endpoints()
Name = Annotated[str, Meta(min_length=1, max_length=1024, examples=["Products"])]


class LanguagePair(Struct):
    source_lang: Annotated[Code, Meta(examples=["en"])]
    target_lang: Annotated[Code, Meta(examples=["de"])]

    def direction(self) -> Direction:
        return direction_of(self.source_lang, self.target_lang)


class Terms(LanguagePair):
    entries: Annotated[str, Meta(description="A term a line.", examples=["car\tKraftwagen"])]
    entries_format: Literal["tsv", "csv"] = "tsv"


def _checked(call: ApiCall, dictionaries: list[Terms]) -> dict[Direction, Entries]:
    parts: dict[Direction, Entries] = {}
    for each in dictionaries:
        source, target = call.service.languages.resolve(each.source_lang, each.target_lang)
        if source is None or source == target:
            raise Refusal("A glossary needs two different languages.")
        if (direction := each.direction()) in parts:
            raise Refusal("There are two dictionaries from {} to {}.".format(*direction))
        entries = parts[direction] = parse_entries(each.entries, each.entries_format, direction)
        translator, source, target = call.service.languages.pairs[target][source]
        translator.translate([], source=source, target=target, glossary=entries)  # It checks them.
    return parts


def _tsv(entries: Entries) -> str:
    return "\n".join(f"{term}\t{target}" for term, target in entries.items())


class LanguagePairs(Struct):
    supported_languages: list[LanguagePair]


@glossary_routes("GET /v2/glossary-language-pairs")
def glossary_language_pairs(call: ApiCall) -> LanguagePairs:
    """List the language pairs that may have a glossary, which is all of them."""
    pairs = call.service.languages.pairs
    found = {direction_of(source, target) for target in pairs for source in pairs[target]}
    return LanguagePairs([LanguagePair(*each) for each in sorted(found) if each[0] != each[1]])


class NewSingle(Terms, kw_only=True):
    name: Name


class Single(Struct):
    glossary_id: str
    name: str
    ready: bool
    source_lang: str
    target_lang: str
    creation_time: str
    entry_count: int


class Singles(Struct):
    glossaries: list[Single]


def _single(glossary: Glossary) -> Single:
    if len(glossary.dictionaries) != 1:
        raise Refusal("This glossary does not have exactly one language pair: use /v3/glossaries.")
    (own,), time = glossary.dictionaries, glossary.creation_time
    pair = own.source_lang, own.target_lang
    return Single(glossary.glossary_id, glossary.name, True, *pair, time, own.entry_count)


@glossary_routes("POST /v2/glossaries", status=201, takes="glossary")
def create_single(call: ApiCall, given: NewSingle) -> Single:
    """Create a glossary for one language pair."""
    return _single(call.service.glossaries.create(call.owner, given.name, _checked(call, [given])))


@glossary_routes("GET /v2/glossaries")
def list_singles(call: ApiCall) -> Singles:
    """List this key's glossaries that have one language pair."""
    found = call.service.glossaries.of(call.owner)
    return Singles([_single(each) for each in found if len(each.dictionaries) == 1])


@glossary_routes("GET /v2/glossaries/{id}")
def get_single(call: ApiCall) -> Single:
    """Describe a glossary that has one language pair."""
    return _single(call.service.glossaries.get(call.owner, call.id))


@glossary_routes("GET /v2/glossaries/{id}/entries", media_type="text/tab-separated-values")
def entries_of_single(call: ApiCall) -> str:
    """Get the terms of a glossary that has one language pair."""
    direction = (own := get_single(call)).source_lang, own.target_lang
    return _tsv(call.service.glossaries.entries(call.owner, call.id, direction))


@glossary_routes("DELETE /v2/glossaries/{id}", "DELETE /v3/glossaries/{id}", status=204)
def delete_glossary(call: ApiCall) -> None:
    """Delete a glossary."""
    call.service.glossaries.delete(call.owner, call.id)


class NewGlossary(Struct):
    name: Name
    dictionaries: Annotated[list[Terms], Meta(min_length=1)]


@glossary_routes("POST /v3/glossaries", status=201, takes="glossary")
def create_glossary(call: ApiCall, given: NewGlossary) -> Glossary:
    """Create a glossary for any number of language pairs."""
    parts = _checked(call, given.dictionaries)
    return call.service.glossaries.create(call.owner, given.name, parts)


class GlossaryList(Struct):
    glossaries: list[Glossary]


@glossary_routes("GET /v3/glossaries")
def list_glossaries(call: ApiCall) -> GlossaryList:
    """List this key's glossaries."""
    return GlossaryList(call.service.glossaries.of(call.owner))


@glossary_routes("GET /v3/glossaries/{id}")
def get_glossary(call: ApiCall) -> Glossary:
    """Describe a glossary."""
    return call.service.glossaries.get(call.owner, call.id)


class Change(Struct):
    name: Name | None = None
    dictionaries: list[Terms] = []


@glossary_routes("PATCH /v3/glossaries/{id}", takes="glossary")
def change_glossary(call: ApiCall, given: Change) -> Glossary:
    """Rename a glossary, or add terms to it. A term that it has gets the new translation."""
    parts = _checked(call, given.dictionaries)
    return call.service.glossaries.change(call.owner, call.id, given.name, parts, merge=True)


class TermLists(Struct):
    dictionaries: list[Terms]


@glossary_routes("GET /v3/glossaries/{id}/entries")
def entries_of_glossary(call: ApiCall, given: LanguagePair) -> TermLists:
    """Get a glossary's terms for one language pair."""
    entries = call.service.glossaries.entries(call.owner, call.id, given.direction())
    return TermLists([Terms(*given.direction(), _tsv(entries))])


@glossary_routes("PUT /v3/glossaries/{id}/dictionaries", takes="glossary")
def replace_dictionary(call: ApiCall, given: Terms) -> Dictionary:
    """Replace a glossary's terms for one language pair, or add that pair."""
    parts = _checked(call, [given])
    call.service.glossaries.change(call.owner, call.id, None, parts, merge=False)
    return Dictionary(*given.direction(), len(parts[given.direction()]))


@glossary_routes("DELETE /v3/glossaries/{id}/dictionaries", status=204)
def delete_dictionary(call: ApiCall, given: LanguagePair) -> None:
    """Delete a glossary's terms for one language pair."""
    call.service.glossaries.delete(call.owner, call.id, given.direction())
