"""BLEU with a tokenizer that suits the references."""

from collections.abc import Sequence

from sacrebleu import BLEU

from lenbeam._util.patterns import pattern

LEAST_SHARE = 0.2  # Of the letters. The rest may be names and code.
_LETTERS = pattern(r"\p{L}+")
_HAN = pattern(r"\p{Han}+")
# Korean has spaces, but its particles are written as part of the word.
_OTHER_UNSPACED = pattern(
    r"[\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]+"
)


def bleu_against(references: Sequence[str]) -> BLEU:
    """The script decides, because a model that is given a prefix names no target language."""
    text = "\n".join(references)
    letters, han, other = (
        sum(map(len, each.findall(text))) for each in (_LETTERS, _HAN, _OTHER_UNSPACED)
    )
    if han + other <= LEAST_SHARE * letters:
        tokenizer = "13a"
    elif other <= LEAST_SHARE * han:
        tokenizer = "zh"
    else:
        tokenizer = "char"  # sacrebleu's own for Japanese and Korean need MeCab and a dictionary.
    return BLEU(references=[references], tokenize=tokenizer, force=True)
