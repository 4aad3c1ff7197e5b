"""How often good text is taken for a foreign language, and how often foreign text is noticed.

pytest bench/quality/test_wrong_language.py -s --data=NEWS
It reads the app strings of this machine's programs, from /usr/share/locale.
"""

from pathlib import Path

import polib
import pytest

from lenbeam.translate.language_id.common_words import COMMON_WORDS, other_languages
from lenbeam.translate.language_id.detection import SourceDetector

CHECKS = {
    "common words": lambda text, source: bool(other_languages(text, source)),
    "auto": lambda text, source: SourceDetector([source], "tlh").detect(text).is_foreign,
}
SENTENCE_WORDS = 8


@pytest.fixture(scope="module")
def app_strings():
    """By language. The English ones are the originals of the others."""
    strings = {language: set() for language in COMMON_WORDS}
    for language in strings.keys() - {"en"}:
        for path in Path("/usr/share/locale", language).glob("LC_MESSAGES/*.mo"):
            is_list_of_names = path.name.startswith("iso")
            for entry in () if is_list_of_names else polib.mofile(path):
                if entry.msgstr not in ("", entry.msgid):
                    strings["en"].add(entry.msgid)
                    strings[language].add(entry.msgstr)
    if not all(strings.values()):
        pytest.skip("this machine lacks translations for some of the languages")
    return {language: sorted(texts) for language, texts in strings.items()}


def count(check, texts, source):
    return sum(CHECKS[check](text, source) for text in texts)


@pytest.mark.parametrize("check", CHECKS)
def test_news(check, whole_test_set):
    english, german = whole_test_set
    wrongly = count(check, english, "en") + count(check, german, "de")
    noticed = count(check, german, "en") / len(german)
    print(f"\n{check}: {wrongly} of {2 * len(english):,} wrongly. Of German, {noticed:.1%} noticed")
    assert wrongly <= 2 and noticed > 0.8


@pytest.mark.parametrize("check", CHECKS)
def test_app_strings(check, app_strings):
    print(f"\n{check}: taken for foreign, and sentences noticed where English was expected")
    for language, texts in app_strings.items():
        texts = texts if language == "en" else texts[::5]
        wrongly = count(check, texts, language)
        sentences = [text for text in texts if len(text.split()) >= SENTENCE_WORDS]
        noticed = count(check, sentences, "en") / len(sentences)
        print(f"{language}: {wrongly} of {len(texts):,}; {noticed:.0%} of {len(sentences):,}")
        assert wrongly < 0.002 * len(texts)
