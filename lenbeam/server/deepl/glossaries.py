"""DeepL's glossaries. Those of version 2 have one language pair, and both versions share them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from lenbeam import OptionError
from lenbeam.server.endpoints import ApiCall, Endpoints
from lenbeam.server.http.fields import Code
from lenbeam.server.languages import ServedPair
from lenbeam.server.refusal import EntryRefusal, Refusal
from lenbeam.server.storage.glossaries import (
    Dictionary,
    Direction,
    Entries,
    Glossary,
    NumberedEntry,
    direction_of,
    numbered_entries,
    version_of,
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
    languages = call.service.languages
    parts: dict[Direction, Entries] = {}
    for terms in dictionaries:
        source, target = languages.resolve(terms.source_lang, terms.target_lang)
        if source is None or source == target:
            raise Refusal("A glossary needs two different languages.")
        direction = terms.direction()
        if direction in parts:
            raise Refusal("There are two dictionaries from {} to {}.".format(*direction))
        entries = list(numbered_entries(terms.entries, terms.entries_format, direction))
        parts[direction] = _usable(languages.pairs[target][source], entries)
    return parts


def _usable(pair: ServedPair, numbered: list[NumberedEntry]) -> Entries:
    """Has the library check them. If it refuses, halving finds the entry at fault."""
    entries = {entry.term: entry.translation for entry in numbered}
    try:
        pair.translator.translate([], source=pair.source, target=pair.target, glossary=entries)
    except OptionError as error:
        if len(numbered) == 1:
            cause = str(error).removeprefix("the glossary ")
            raise EntryRefusal(numbered[0].number, cause) from None
        middle = len(numbered) // 2
        _usable(pair, numbered[:middle])
        _usable(pair, numbered[middle:])
        raise
    return entries


def _entries_with_version(call: ApiCall, direction: Direction) -> Entries:
    entries = call.service.glossaries.entries(call.owner, call.id, direction)
    call.response_headers["ETag"] = version_of(entries)
    return entries


def _expected_versions(call: ApiCall) -> list[str]:
    """Returns the ETags in If-Match. A proxy that compresses an answer marks its ETag as weak."""
    condition = call.request.headers.get("if-match", "*")
    if condition == "*":
        return []
    return [tag.strip().removeprefix("W/") for tag in condition.split(",")]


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
    (dictionary,) = glossary.dictionaries
    return Single(
        glossary_id=glossary.glossary_id,
        name=glossary.name,
        ready=True,
        source_lang=dictionary.source_lang,
        target_lang=dictionary.target_lang,
        creation_time=glossary.creation_time,
        entry_count=dictionary.entry_count,
    )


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
    glossary = get_single(call)
    return _tsv(_entries_with_version(call, (glossary.source_lang, glossary.target_lang)))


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
    return call.service.glossaries.add(call.owner, call.id, given.name, parts)


class TermLists(Struct):
    dictionaries: list[Terms]


@glossary_routes("GET /v3/glossaries/{id}/entries")
def entries_of_glossary(call: ApiCall, given: LanguagePair) -> TermLists:
    """Get a glossary's terms for one language pair."""
    entries = _entries_with_version(call, given.direction())
    return TermLists([Terms(*given.direction(), _tsv(entries))])


@glossary_routes("PUT /v3/glossaries/{id}/dictionaries", takes="glossary")
def replace_dictionary(call: ApiCall, given: Terms) -> Dictionary:
    """Replace a glossary's terms for one language pair, or add that pair.

    To erase nobody else's work, send the ETag of the entries that you read, as If-Match.
    """
    ((direction, entries),) = _checked(call, [given]).items()
    versions = _expected_versions(call)
    call.service.glossaries.replace(call.owner, call.id, direction, entries, versions)
    call.response_headers["ETag"] = version_of(entries)
    return Dictionary(*direction, len(entries))


@glossary_routes("DELETE /v3/glossaries/{id}/dictionaries", status=204)
def delete_dictionary(call: ApiCall, given: LanguagePair) -> None:
    """Delete a glossary's terms for one language pair."""
    call.service.glossaries.delete(call.owner, call.id, given.direction())
