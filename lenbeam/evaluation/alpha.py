"""Tunes the weight of the predicted length."""

from lenbeam.evaluation.bleu import bleu_against
from lenbeam.length.policies import Predicted
from lenbeam.progress import say
from lenbeam.text.parallel import ParallelText
from lenbeam.translator import Translator

ALPHAS = (1.0, 2.0, 3.0, 5.0, 10.0)
MAX_LINES = 1024


def tune_alpha(translator: Translator, dev: ParallelText) -> float:
    """The alpha with the best BLEU, on lines from all over `dev`. Ties go to the gentler one."""
    dev = dev.select(range(0, len(dev), -(-len(dev) // MAX_LINES)))
    metric, scores = bleu_against(dev.targets), {}
    for alpha in ALPHAS:
        found = translator.translate(dev.sources, length=Predicted(alpha), split=False)
        bleu = metric.corpus_score([each.text for each in found], None)
        scores[alpha] = bleu.score
        say(f"alpha {alpha:g}: BLEU {bleu.score:.2f} on {len(dev):,} lines")
    return max(ALPHAS, key=scores.__getitem__)
