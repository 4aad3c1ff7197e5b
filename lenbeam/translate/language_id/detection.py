"""Which language a text is in.

The detector is py3langid. On short texts it is as accurate as Lingua, at a twentieth of the size.
"""

import functools
import re
import threading
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from lenbeam._util.checks import require_extra
from lenbeam._util.patterns import pattern
from lenbeam.errors import OptionError
from lenbeam.languages import (
    TRADITIONAL_CHINESE,
    UNSPACED,
    checked_codes,
    listing,
    looks_traditional,
    matching,
    short_code,
)
from lenbeam.models.checkpoint import Pair

SURE = 0.9  # A less likely language loses to that of the texts before.
# A text is foreign if it has so many different words, and some other language is likely while the
# expected ones together are unlikely. For a command line or a list of names, none is likely.
FEWEST_WORDS = 4
LIKELY = 0.5
UNLIKELY = 0.003
CLOSE_KIN = 3  # So many may share a sure verdict, as Bosnian, Croatian and Serbian do.
WORD = pattern(rf"[{UNSPACED}]|[\p{{L}}\p{{M}}]{{2,}}")
NO_LANGUAGE = "zxx"  # The detector's label for code and the like.
SAMPLE_CHARACTERS = 1000  # More would hardly change the answer.
NOT_PROSE = re.compile(
    r"""
    <[^<>]*+>                       # A tag
    | \{[^{}]*+\}                   # A placeholder
    | &\#?\w++;                     # An entity
    | \b(?:https?://|www\.)\S++     # A web address
    | (?<!\S)[^\s@]++@\S++          # An email address
    """,
    re.VERBOSE,
)
LABELS = {"nb": "no", "fil": "tl", "gn": "gug"}  # py3langid's, where they differ from ours.
CODE_OF_LABEL = {label: code for code, label in LABELS.items()}
_loading = threading.Lock()  # Or each of a server's first requests would load its own detector.


class Detection(NamedTuple):
    language: str | None  # None for a text with no letters.
    probability: float
    is_foreign: bool = False  # Whether it is neither one of the sources nor the target.


class SourceDetector:
    """Chooses the source language of one text after another, on their way into `target`.

    A text that is too short to tell takes the language that most texts before it had.
    """

    def __init__(self, sources: Iterable[str], target: str) -> None:
        self.target = target
        self.sources = tuple(dict.fromkeys(sources))
        self._languages = [*self.sources, target]
        self._source_labels = set(map(_label, self.sources))
        self._sure_counts: Counter[str] = Counter()

    def detect(self, text: str) -> Detection:
        """Returns one of the sources, unless the text is surely in another language."""
        if not _has_letters(text):
            return Detection(None, 0.0)
        sample = _sample(text)
        by_label = _probabilities(sample)
        if self._is_foreign(sample, by_label):
            label, probability = next(iter(by_label.items()))
            return Detection(CODE_OF_LABEL.get(label, label), probability, is_foreign=True)

        probabilities = dict(_ranking(sample, by_label, self._languages))
        language = next(iter(probabilities))
        if probabilities[language] >= SURE:
            self._sure_counts[language] += 1
        else:
            earlier = [code for code, _ in self._sure_counts.most_common()]
            sources = (code for code in [*earlier, *probabilities] if code != self.target)
            language = next(sources, language)
        # Both ways, since zh-Hant would serve for zh, and still needs translating into it.
        is_target = matching(self.target, [language]) and matching(language, [self.target])
        return Detection(self.target if is_target else language, probabilities[language])

    def _is_foreign(self, sample: str, by_label: dict[str, float]) -> bool:
        # A source that the detector lacks would be taken for some other language.
        if not by_label or not self._source_labels <= by_label.keys():
            return False
        expected = self._source_labels | {_label(self.target)}
        if sum(by_label.get(label, 0) for label in expected) >= UNLIKELY:
            return False
        label, probability = next(iter(by_label.items()))
        is_among_kin = sum(list(by_label.values())[:CLOSE_KIN]) >= SURE
        if label == NO_LANGUAGE or not (probability >= LIKELY or is_among_kin):
            return False
        return len(set(WORD.findall(sample.casefold()))) >= FEWEST_WORDS

    def commonest(self) -> str | None:
        """Returns the language that most texts so far were surely in, if any was."""
        return max(self._sure_counts, key=self._sure_counts.__getitem__, default=None)


def detector_for(pairs: list[Pair], target: str | None) -> SourceDetector | None:
    """Returns a detector among the sources that lead to the target, or None if none is named."""
    known_targets = {code for _, code in pairs if code}
    if target:
        targets = matching(target, known_targets)
        if known_targets and not targets:
            known = listing(sorted(known_targets))
            raise OptionError(f"there is no model into {target!r}, only into {known}")
    else:
        targets = list(known_targets)
        if len(targets) > 1:
            raise OptionError("detecting the source needs a target language")
        target = targets[0] if targets else ""
    sources = [source for source, code in pairs if source and (code is None or code in targets)]
    return SourceDetector(sources, target) if sources else None


def detect_source(text: str, sources: Iterable[str], target: str) -> tuple[str | None, float]:
    """Returns the language that source="auto" takes a text for on its own, and its probability.

    That is one of `sources`, unless the text is surely in `target` or in some other language. It
    is None if the text has no letters.
    """
    detection = SourceDetector(checked_codes("detect_source", text, sources), target).detect(text)
    return detection.language, detection.probability


def detect_language(text: str, languages: Iterable[str]) -> list[tuple[str, float]]:
    """Returns each of the language codes with its probability, the likeliest first.

    All are 0 for a text with no letters, and so is that of a language which the detector lacks.
    """
    codes = checked_codes("detect_language", text, languages)
    sample = _sample(text)
    return _ranking(sample, _probabilities(sample), codes)


def _probabilities(sample: str) -> dict[str, float]:
    """Returns that of each of the detector's labels, the likeliest first."""
    with _loading:
        identifier = _identifier()
    return dict(identifier.rank(sample)) if _has_letters(sample) else {}


def _ranking(sample: str, by_label: dict[str, float], codes: list[str]) -> list[tuple[str, float]]:
    by_label = dict(by_label)
    codes = sorted(codes, key=lambda code: _tie_breaker(code, sample))
    weights = dict.fromkeys(codes, 0.0)
    for code in weights:
        # Languages in two scripts are one to the detector, and the first of them takes it all.
        label = _label(code)
        if label in by_label:
            weights[code] = by_label.pop(label) + 1e-30
    total = sum(weights.values()) or 1
    ranking = [(code, weight / total) for code, weight in weights.items()]
    return sorted(ranking, key=lambda entry: -entry[1])


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _sample(text: str) -> str:
    """Returns the start of the text's prose."""
    prose = NOT_PROSE.sub(" ", text[: 50 * SAMPLE_CHARACTERS])
    return " ".join(prose.split())[:SAMPLE_CHARACTERS]


@functools.cache
def _identifier() -> Any:
    require_extra("detecting a language", "py3langid", extra="server")
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@functools.lru_cache(1024)
def _label(code: str) -> str:
    language = short_code(code)
    return LABELS.get(language, language)


def _tie_breaker(code: str, sample: str) -> tuple[bool, bool, int]:
    """Puts English first, then the script of Chinese that the text has, then the plainest code."""
    label = _label(code)
    is_wrong_script = label == "zh" and _names_traditional(code) != looks_traditional(sample)
    return label != "en", is_wrong_script, len(code)


@functools.lru_cache(64)
def _names_traditional(code: str) -> bool:
    return bool(matching(TRADITIONAL_CHINESE, [code]))
