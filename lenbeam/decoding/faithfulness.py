"""Tells a shorter wording from a cheat, by comparing it with the unconstrained translation."""

import difflib
import itertools
from collections import Counter

import regex

from lenbeam.decoding.guard import numbers, repeats, words
from lenbeam.text.patterns import pattern

LEAST_SHARE = 0.6  # Of the unconstrained translation's characters. Less cannot say the same.
_END = r"\p{Sentence_Terminal}"
# In English, German, French, Romanian, Spanish, Italian, Portuguese and Dutch. A word that means
# something else in another of them only makes the check stricter.
_NEGATION = pattern(
    r"(?i)n['\u2019]t\b|\b(?:(?:can)?not|no|never|none|nobody|nothing|neither|without"
    r"|nichts?|nie(?:mals|mand\w*)?|kein\w*|weder|ohne|pas|jamais|rien|aucune?|sans|non"
    r"|nu|nici\w*|nimic|nimeni|fără|nunca|nada|nadie|ning[uú]n\w*|mai|senza|não|niets?|geen|nooit)\b"
)
_MINUS = pattern(r"(?<![\w.,])[-\u2212](?=\d)")


def likeness(text: str, full: str) -> float:
    """The F-score of their runs of four characters and of two words."""

    def runs(whole: str) -> Counter[object]:
        split = words(whole)
        found: Counter[object] = Counter(whole[i : i + 4] for i in range(len(whole)))
        found.update(itertools.pairwise(split))
        return found

    ours, theirs = runs(text), runs(full)
    return 2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1)


def is_faithful(text: str, full: str, source: str) -> bool:
    """Whether it is still a whole translation: not cut, not copied, and lacking no fact."""
    ours, theirs, given = words(text), words(full), set(words(source))
    copied, copied_anyway = (sum(word in given for word in each) for each in (ours, theirs))
    mostly_copied = 2 * copied > len(ours) and not 2 * copied_anyway > len(theirs)
    return (
        not (mostly_copied or _is_cut(ours, theirs) or copied > copied_anyway + 1)
        and _facts(full, source) <= _facts(text, source)
        and len(_NEGATION.findall(text)) == len(_NEGATION.findall(full))
        and len(text) >= LEAST_SHARE * len(full)
        and repeats(text) <= repeats(full)
    )


def _is_cut(ours: list[str], full: list[str]) -> bool:
    """Whether a phrase is gone with nothing in its place: three words, or two at either end."""
    is_stub = ours and len(ours[-1]) == 1 and ours[-1].isascii() and ours[-1] not in full
    if is_stub or (len(ours) < len(full) and ours == full[: len(ours)]):
        return True
    changes = difflib.SequenceMatcher(None, full, ours, autojunk=False).get_opcodes()
    for _, start, end, new_start, new_end in changes:
        gone = [word for word in full[start:end] if word not in ours]  # And has not moved.
        new = [word for word in ours[new_start:new_end] if word not in full]
        # Small words at the end, such as a verb's particle, often go in a mere rewording.
        at_edge = start == 0 or (end == len(full) and len("".join(gone)) >= 12)
        if len(gone) - len(new) >= (2 if at_edge else 3) + bool(new):
            return True
    return False


def _facts(text: str, source: str) -> Counter[str]:
    """Its numbers and signs and, if the source has any, the ends of sentences and of the last."""
    facts = numbers(text) + ["minus"] * len(_MINUS.findall(text))
    if regex.search(_END, source):
        facts += ["end"] * len(regex.findall(rf"{_END}+\W*(?:\s|$)", text))
        facts += ["last"] * bool(regex.search(rf"{_END}\W*$", text))
    return Counter(facts)
