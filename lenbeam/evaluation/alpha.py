"""Tunes the weight of the predicted length."""

import sacrebleu

from lenbeam.length.policies import Predicted
from lenbeam.progress import say
from lenbeam.text.parallel import ParallelText
from lenbeam.translator import Translator

ALPHAS = (1.0, 2.0, 3.0, 5.0, 10.0)
MAX_LINES = 1024


def tune_alpha(translator: Translator, dev: ParallelText) -> float:
    """The alpha with the best BLEU, on lines from all over `dev`. Ties go to the gentler one."""
    dev = dev.select(range(0, len(dev), -(-len(dev) // MAX_LINES)))
    scores = {}
    for alpha in ALPHAS:
        found = translator.translate(dev.sources, length=Predicted(alpha), split=False)
        bleu = sacrebleu.corpus_bleu([each.text for each in found], [dev.targets], force=True)
        scores[alpha] = bleu.score
        say(f"alpha {alpha:g}: BLEU {bleu.score:.2f} on {len(dev):,} lines")
    return max(ALPHAS, key=scores.__getitem__)
