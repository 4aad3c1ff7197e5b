"""Which language a text is in, by py3langid. docs/detection.md says why that library."""

import functools
import re
import threading
from collections.abc import Iterable
from typing import Any

from lenbeam._util.checks import require_extra
from lenbeam.errors import OptionError
from lenbeam.languages import matching, short_code

SAMPLE = 1000  # Characters. More would hardly change the answer.
NO_PROSE = re.compile(
    r"<[^<>]*+>|\{[^{}]*+\}|&#?\w++;|\b(?:https?://|www\.)\S++|(?<!\S)[^\s@]++@\S++"
)
LABELS = {"nb": "no", "fil": "tl", "gn": "gug"}  # py3langid's, where they differ from ours.
_loading = threading.Lock()  # Or each of a server's first requests would load its own detector.


def detect_language(text: str, languages: Iterable[str]) -> list[tuple[str, float]]:
    """Each of the language codes with its probability, the likeliest first.

    All are 0 for a text with no letters, and so is that of a language which the detector lacks.
    """
    codes = list(languages) if isinstance(languages, Iterable) else [languages]
    if isinstance(languages, str) or not all(isinstance(each, str) for each in [text, *codes]):
        raise OptionError("detect_language takes a string and a list of language codes")
    sample = " ".join(NO_PROSE.sub(" ", text[: 50 * SAMPLE]).split())[:SAMPLE]
    with _loading:
        identifier = _identifier()
    chances = dict(identifier.rank(sample)) if any(map(str.isalpha, sample)) else {}
    # Languages in two scripts are one to the detector, and the first of them gets its chance.
    shares, seen = dict.fromkeys(sorted(codes, key=lambda code: _order(code, sample)), 0.0), set()
    for code in shares:
        if (label := _label(code)) in chances and label not in seen:
            shares[code] = chances[label] + 1e-30
            seen.add(label)
    total = sum(shares.values()) or 1
    return sorted(((code, share / total) for code, share in shares.items()), key=lambda e: -e[1])


@functools.cache
def _identifier() -> Any:
    require_extra("detecting a language", "py3langid", extra="server")
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@functools.lru_cache(1024)
def _label(code: str) -> str:
    return LABELS.get(language := short_code(code), language)


def _order(code: str, sample: str) -> tuple[bool, bool, int]:
    """Among equals: English, the script of Chinese that the text has, and the plainest code."""
    is_wrong_script = False
    if _label(code) == "zh":
        simple, traditional = (sample.encode(e, "replace").count(b"?") for e in ("gb2312", "big5"))
        is_wrong_script = _is_traditional(code) != (traditional < simple)
    return _label(code) != "en", is_wrong_script, len(code)


@functools.lru_cache(64)
def _is_traditional(code: str) -> bool:
    return bool(matching("zh-Hant", [code]))
