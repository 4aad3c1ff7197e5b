"""Makes parallel text from source text, with the model's own translations."""

from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from lenbeam._util.patterns import pattern
from lenbeam._util.progress import say
from lenbeam.languages import UNSPACED
from lenbeam.results import Flag, Translation
from lenbeam.text.parallel import ParallelText, SourceText
from lenbeam.training.data import require_pairs
from lenbeam.translator import Translator, plan_for

PHRASE_SHARE = 0.1  # Of the number of sentences.
MOST_WORDS = 4
GOING_ON = frozenset([Flag.LENGTH_CAP, Flag.LOOP, Flag.UNFAITHFUL])
# In a script with no spaces, a word is taken to be two characters.
_WORD = pattern(rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+(?:['\u2019-][^\W{UNSPACED}]+)*")


def translated(
    translator: Translator, text: SourceText, *, max_length: int, least: int
) -> ParallelText:
    """Skips the lines that give no usable pair, and says how many. `least` must be worth trying."""
    codec = plan_for(translator).pipeline().codec
    lines = [line for line in map(str.strip, text.sources) if line]
    lines = [line for line in lines if 0 < len(codec.source(line) or ()) <= max_length]
    require_pairs(text.name, len(lines), least)
    pairs = ParallelText(text.name, [], [])
    for line, each in _finished(translator, lines):
        pairs.sources.append(line)
        pairs.targets.append(each.text)
    say(
        f"{text.name}: translated {len(pairs):,} lines; skipped {len(text) - len(lines):,} that "
        f"are empty or have over {max_length:,} tokens, and {len(lines) - len(pairs):,} whose "
        "translation did not end or was a reply"
    )
    return pairs


def with_phrases(
    translator: Translator, text: ParallelText, ratio: float, random: np.random.Generator
) -> ParallelText:
    """Adds runs of a few of its words, since sentences teach a head little about labels.

    `ratio` is the usual number of target tokens for each source token.
    """
    pipeline = plan_for(translator).pipeline()
    if pipeline.search_defaults or not pipeline.spec.translates():
        return text
    lines = random.choice(len(text), round(PHRASE_SHARE * len(text)), replace=False)
    phrases = {_phrase(text.sources[line], random) for line in lines} - {""}
    pairs = ParallelText(text.name, [*text.sources], [*text.targets])
    readable = [
        p for p in sorted(phrases) if not pipeline.members.fault(p, pipeline.codec.source(p) or [])
    ]
    for phrase, each in _finished(translator, readable):
        # A model that has seen only sentences may make one up.
        if each.length <= 2 * ratio * (len(pipeline.codec.tokenizer.encode(phrase)) + 1):
            pairs.sources.append(phrase)
            pairs.targets.append(each.text)
    return pairs


def _phrase(line: str, random: np.random.Generator) -> str:
    """It starts with a capital if the line does."""
    if not (words := list(_WORD.finditer(line))):
        return ""
    first = random.integers(len(words))
    run = words[first : first + random.integers(MOST_WORDS) + 1]
    phrase = line[run[0].start() : run[-1].end()]
    return phrase[0].upper() + phrase[1:] if words[0][0][0].isupper() else phrase


def _finished(translator: Translator, lines: list[str]) -> Iterator[tuple[str, Translation]]:
    """The policy is `norm`, so that no earlier predictor has a say in the lengths."""
    pipeline = plan_for(translator).pipeline()
    # A head that learnt the lengths of a model's comments would not hold them back.
    checks_replies = pipeline.codec.is_prompted and pipeline.judges_meaning
    found = translator.stream(lines, length="norm", split=checks_replies)
    for line, each in zip(lines, tqdm(found, "translating", len(lines), disable=None), strict=True):
        if GOING_ON.isdisjoint(each.flags):
            yield line, each
