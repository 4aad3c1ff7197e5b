"""Scores of translations, from 0 to 100."""

import sacrebleu


def texts_of(translations):
    return [each.text for each in translations]


def bleu(texts, references):
    return sacrebleu.corpus_bleu(texts, [references]).score


def chrf(texts, references):
    return sacrebleu.corpus_chrf(texts, [references]).score


def percent(truths):
    """Returns how many in a hundred are true."""
    truths = list(truths)
    return 100 * sum(truths) / len(truths)


def percent_same(ours, theirs):
    return percent(one == other for one, other in zip(ours, theirs, strict=True))
