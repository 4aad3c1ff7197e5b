"""How subtitles are written: the marks of speakers, songs and sounds, and of a sentence's end."""

from collections import Counter
from collections.abc import Sequence

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.cues import Cue, CueLine

LONGEST_CAPTION = 4  # In words. A longer text with no full stop is taken for part of a sentence.

DASH = r"[-\u2010\u2013\u2014](?!\d)|>>"  # It begins a speaker's line.
MUSIC = r"[\u2669-\u266c\u00b6\U0001f3b5\U0001f3b6]|(?<!\S)#++(?!\S)"
_CAPITALISED = r"\p{Lu}[\p{L}.'\u2019-]{0,29}+"
_NAME = rf"{_CAPITALISED}(?: (?:{_CAPITALISED}|#?\d++)){{0,2}}+"
# As in "Nora: ", "- MAN #2: " and "Tom (softly): ".
LABEL = pattern(rf"(?:(?:{DASH})\s*+)?(?P<name>{_NAME})(?P<aside> \([^()]*+\))?:(?:\s++|$)")
NEW_SPEAKER = pattern(rf"{DASH}|{LABEL.pattern}")
SENTENCE_END = pattern(
    r"(?:\p{Sentence_Terminal}[\"'\p{Pe}\p{Pf}\p{Pi}]*|[)\]\u2026\u2013\u2014-])$"
)
_QUOTATION = pattern(r'["\u201c\u201e\u00ab].*["\u201c\u201d\u00bb]')
_FINAL_COMMA = pattern(r"[,;\u060c\u3001\uff0c\uff1b]$")
_WORD = pattern(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*+")
_QUESTION_OR_EXCLAMATION = "?", "!", "\uff1f", "\uff01"

# Words that end no caption.
_HANGING_WORDS = {
    "en": "a an the of to in at for with from by into about and or but my your our their than "
    "that is are was were if when because as",
    "de": "der die das den dem des einen einem einer eine von vom zum zur im am in nach für mit "
    "und oder aber dass weil wenn",
    "es": "el la los las un una de del a al en con por para y o pero que",
    "fr": "le la les un une de du des à au aux en dans avec pour par chez et ou mais que qui",
    "it": "il lo la gli le un una di del della a al in da con per e o ma che",
    "nl": "de het een van naar in met voor en of maar dat",
    "pt": "o a os as um uma de do da em no na com por para e ou mas que",
}
# Words that have a capital only when they begin a sentence.
_OPENING_WORDS = {
    "en": "we you he she it they this these those there here what who why how where yes no well "
    "oh so now please let do don did does can are have her his hello okay come look",
    "de": "ich du er es wir was wer wie wo warum ja nein",
}


def hanging_words(language: str) -> set[str]:
    return set(_HANGING_WORDS.get(language, "").split())


class SubtitleConventions:
    """How one file is written, which tells what a capital letter or a missing full stop means."""

    def __init__(self, cues: Sequence[Cue], language: str) -> None:
        self.language = language
        code = language.partition("-")[0]
        self._hanging_words = hanging_words(code)
        opening_words = set(_OPENING_WORDS.get(code, "").split())
        self._common_words = self._hanging_words | opening_words | _lower_case_words(cues)
        self._speakers = _speakers(cues)
        self._uses_full_stops = _uses_full_stops(cues)

    def speaker_label_length(self, text: str) -> int:
        """Measures a speaker's name at the start. Any other label, as "Note:", is translated."""
        label = LABEL.match(text)
        if not label or label["aside"]:
            return 0
        speech = text[label.end() :]
        stands_out = label["name"].isupper() and not speech.isupper()
        if stands_out or label["name"] in self._speakers:
            return label.end()
        return 0

    def goes_on(self, before: str, after: str, *, by_default: bool) -> bool:
        """Tells whether a text with no full stop goes on in the next one."""
        words = _WORD.findall(before)
        if not words:
            return by_default
        next_match = _WORD.search(after)
        if not next_match or _FINAL_COMMA.search(before):
            return True
        last_word = words[-1]
        next_word = next_match[0]

        is_notice = before.isupper() and len(before) > 4 and not after.isupper()  # As NO ENTRY.
        if is_notice:
            return False
        if next_word[0].islower():
            return True
        if last_word.lower() in self._hanging_words and before[-1].isalpha():
            return True
        has_no_lower_case = before == before.upper() and after == after.upper()
        if has_no_lower_case:
            return by_default or self._uses_full_stops
        if _QUOTATION.fullmatch(before):
            return False
        if next_word.istitle() and next_word.lower() in self._common_words:
            return False
        # The next word may be a name.
        is_long = len(words) > LONGEST_CAPTION and last_word.islower()
        return by_default or (is_long and self._uses_full_stops)


def changes_voice(previous: CueLine, line: CueLine) -> bool:
    if previous.last_voice == line.first_voice:
        return False
    if previous.last_voice and line.first_voice:
        return True
    # One word in a colour, within a sentence, is no other speaker.
    first_word = _WORD.search(line.text)
    is_within_sentence = first_word is not None and first_word[0].islower()
    return not is_within_sentence


def _lower_case_words(cues: Sequence[Cue]) -> set[str]:
    text = " ".join(line.text for cue in cues for line in cue.lines)
    return {word for word in _WORD.findall(text) if word.islower()}


def _speakers(cues: Sequence[Cue]) -> set[str]:
    """A label is a speaker's name if it comes more than once, or shares a cue with another."""
    uses: Counter[str] = Counter()
    speakers = set()
    for cue in cues:
        labels = [LABEL.match(line.text) for line in cue.lines]
        names = [label["name"] for label in labels if label]
        uses.update(names)
        if len(names) > 1:
            speakers.update(names)
    return speakers | {name for name, count in uses.items() if count > 1}


def _uses_full_stops(cues: Sequence[Cue]) -> bool:
    """Tells whether a third of the cues have one. Chinese subtitles have only question marks."""
    last_lines = [cue.lines[-1].text for cue in cues if cue.lines]
    statements = [line for line in last_lines if not line.endswith(_QUESTION_OR_EXCLAMATION)]
    ended = [line for line in statements if SENTENCE_END.search(line)]
    return 3 * len(ended) >= len(statements)
