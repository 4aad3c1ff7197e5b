"""The server's languages, in the codes that clients use, and the translator of each pair."""

import functools
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import langcodes

from lenbeam import ModelError, Translator, match_language, standard_codes
from lenbeam.server.refusal import LanguageRefusal, Refusal

MOST_LISTED = 20


class ServedPair(NamedTuple):
    """The arguments of a call, in its model's own codes."""

    translator: Translator
    source: str
    target: str


class DocumentLanguages(NamedTuple):
    pair: ServedPair  # Its source may be "auto".
    sources: list[str]  # All that the file may be in.
    target: str


class ServedLanguages:
    """The pairs of some translators. The first translator that has a pair serves it."""

    def __init__(self, translators: Mapping[str, Translator]) -> None:
        self.pairs: dict[str, dict[str, ServedPair]] = {}  # By the target, and then the source.
        for name, translator in translators.items():
            self._add(name, translator)
        self.targets = sorted(self.pairs)
        self.sources = sorted(set().union(*self.pairs.values()))
        self.codes = sorted({*self.sources, *self.targets})
        self.resolve = functools.lru_cache(1024)(self._resolve)

    def check_any(self) -> None:
        if not self.pairs:
            raise Refusal("This server only transcribes speech: start it with --model.", 404)

    def targets_of(self, source: str) -> list[str]:
        return [
            target for target in self.targets if target != source and source in self.pairs[target]
        ]

    def for_document(
        self, source: str | None, target: str, likely_source: str | None = None
    ) -> DocumentLanguages:
        """One translator detects a file: that of the `likely_source`, or else the widest."""
        source, target = self.resolve(source, target)
        if source == target:
            raise Refusal("Source and target language are equal, so there is nothing to translate.")
        pairs = self.pairs[target]
        if source is not None:
            return DocumentLanguages(pairs[source], [source], target)
        likely_source, _ = self.resolve(likely_source, target)
        if likely_source in pairs:
            translator = pairs[likely_source].translator
        else:
            ((translator, _),) = Counter(pair.translator for pair in pairs.values()).most_common(1)
        sources = [code for code, pair in pairs.items() if pair.translator is translator]
        return DocumentLanguages(pairs[sources[0]]._replace(source="auto"), sources, target)

    def _add(self, name: str, translator: Translator) -> None:
        named_pairs = [(source, target) for source, target in translator.pairs if source and target]
        if not named_pairs:
            raise ModelError(
                f"{name} does not name its languages: give its folder a name such as de-en, "
                "and serve the folder that holds it"
            )
        for model_source, model_target in named_pairs:
            (target,) = _standard_codes(model_target)
            by_source = self.pairs.setdefault(target, {})
            sources = _standard_codes(model_source, reading=True)
            for source in sources:
                # A model that reads several languages as one is told which.
                asked = source if len(sources) > 1 else model_source
                by_source.setdefault(source, ServedPair(translator, asked, model_target))

    def _resolve(self, source: str | None, target: str) -> tuple[str | None, str]:
        """Returns a client's codes as the server's. A source of None is yet to be detected."""
        self.check_any()
        known_target = match_language(target, self.targets)
        if known_target:
            if source is None:
                return None, known_target
            known_source = match_language(source, self.pairs[known_target], reading=True)
            if known_source:
                return known_source, known_target
        # A text needs no model to stay in its language.
        language = match_language(target, self.codes)
        if source and language and language == match_language(source, self.codes):
            return language, language
        if not known_target:
            raise LanguageRefusal(
                "target",
                f"{target!r:.40} is not supported as a target language. "
                f"This server writes {_listing(self.targets)}.",
            )
        raise LanguageRefusal(
            "source",
            f"{source!r:.40} is not supported as a source language for {known_target}. "
            f"This server translates it from {_listing(self.pairs[known_target])}.",
        )


# A multilingual model has tens of thousands of pairs, and few languages.
_standard_codes = functools.lru_cache(1024)(standard_codes)


def language_of(code: str) -> str:
    """Returns the ordinary code without its script and region."""
    (standard,) = _standard_codes(code)
    return standard.partition("-")[0].lower()


@functools.lru_cache(1024)
def name_of(code: str) -> str:
    """Returns the language's name in English, or the code itself if it is malformed."""
    try:
        return langcodes.get(code).display_name()
    except ValueError:
        return code


def _listing(codes: Collection[str]) -> str:
    more = f" and {len(codes) - MOST_LISTED} more" if len(codes) > MOST_LISTED else ""
    return ", ".join(sorted(codes)[:MOST_LISTED]) + more
