"""The server's languages, in the codes that clients use, and the model of each pair."""

import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

import langcodes

from lenbeam import ModelError, Translator
from lenbeam.server.refusal import Refusal

# Codes that LibreTranslate and OPUS-MT made up, and Norwegian, which in practice is Bokmål.
ALIASES = {"zt": "zh-Hant", "pb": "pt-BR", "no": "nb"}
ALIASES |= {"zht": "zh-Hant", "zhs": "zh-Hans", "pob": "pt-BR"}
READS = {"hbs": ("bs", "hr", "sr")}  # One model of the catalogue reads all three.
OTHER_SCRIPT = 25  # langcodes puts regions nearer than this, and scripts farther.
MOST_LISTED = 20


class Pair(NamedTuple):
    """The arguments of a call, in its model's own codes."""

    translator: Translator
    source: str
    target: str


class Languages:
    def __init__(self, translators: Mapping[str, Translator]) -> None:
        """The first of them that has a pair serves it."""
        self.pairs: dict[str, dict[str, Pair]] = {}  # By the target, and then the source.
        for name, translator in translators.items():
            named = [(s, t) for s, t in translator.pairs if s and t]
            if not named:
                raise ModelError(
                    f"{name} does not name its languages: give its folder a name such as de-en, "
                    "and serve the folder that holds it"
                )
            for own, target in named:
                sources = self.pairs.setdefault(_standard(target) or target, {})
                for source in READS.get(own, [own]):
                    pair = Pair(translator, source, target)
                    sources.setdefault(_standard(source) or source, pair)
        self.targets = sorted(self.pairs)
        self.sources = sorted(set().union(*self.pairs.values()))
        self.codes = sorted({*self.sources, *self.targets})
        self.resolve = functools.lru_cache(1024)(self._resolve)

    def targets_of(self, source: str) -> list[str]:
        return [each for each in self.targets if each != source and source in self.pairs[each]]

    def _resolve(self, source: str | None, target: str) -> tuple[str | None, str]:
        """A client's codes as the server's. No source stands for one that will be detected."""
        written = _closest(target, self.targets)
        if source is not None and written:
            if read := _closest(source, self.pairs[written], reading=True):
                return read, written
        elif written:
            return None, written
        if (same := _closest(target, self.codes)) and same == _closest(source or "", self.codes):
            return same, same
        if not written:
            raise Refusal(
                f"{target!r:.40} is not supported as a target language. "
                f"This server writes {_listing(self.targets)}."
            )
        raise Refusal(
            f"{source!r:.40} is not supported as a source language for {written}. "
            f"This server translates it from {_listing(self.pairs[written])}."
        )


def language_of(code: str) -> str:
    """Without its script and region."""
    return (_standard(code) or code).partition("-")[0].lower()


@functools.lru_cache(1024)
def name_of(code: str) -> str:
    return langcodes.get(code).display_name() if _standard(code) else code


@functools.lru_cache(1024)
def _standard(code: str) -> str | None:
    """Such as de for deu_Latn or de_DE, and zh-Hant for zho_Hant."""
    try:
        given = langcodes.get(ALIASES.get(code.lower(), code)).prefer_macrolanguage()
    except (ValueError, AttributeError, TypeError):
        return None
    if not given.language:
        return None
    language = ALIASES.get(given.language, given.language)
    usual = langcodes.Language.make(language).maximize()
    script = None if given.script == usual.script else given.script
    # Portuguese keeps either region, since a server may have both.
    is_plain = given.territory == "XX" or (given.territory == usual.territory and language != "pt")
    region = None if is_plain else given.territory
    return langcodes.Language.make(language, script=script, territory=region).to_tag()


def _closest(code: str, known: Collection[str], *, reading: bool = False) -> str | None:
    """Another region will do. Another script will do only for reading."""
    if code in known or (code := _standard(code) or "") in known:
        return code
    own = [each for each in known if code and language_of(each) == language_of(code)]
    distance, best = min(((langcodes.tag_distance(code, e), e) for e in own), default=(0, None))
    return best if reading or distance < OTHER_SCRIPT else None


def _listing(codes: Collection[str]) -> str:
    more = f" and {len(codes) - MOST_LISTED} more" if len(codes) > MOST_LISTED else ""
    return ", ".join(sorted(codes)[:MOST_LISTED]) + more
