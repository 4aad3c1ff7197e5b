"""Tunes the weight of the predicted length."""

from dataclasses import replace

from sacrebleu import CHRF

from lenbeam._util.progress import say
from lenbeam.evaluation.bleu import bleu_against
from lenbeam.length.policies import Hedged, Predicted
from lenbeam.length.trust import Trust
from lenbeam.text.parallel import ParallelText
from lenbeam.translator import Translator

ALPHAS = (1.0, 2.0, 3.0, 5.0, 10.0)
HEDGED_ALPHAS = (0.0, 3.0, 10.0)
MAX_LINES = 1024


def tune_alpha(translator: Translator, dev: ParallelText) -> float:
    """The alpha with the best BLEU. Ties go to the gentler one."""
    dev = _sample(dev)
    metric, scores = bleu_against(dev.targets), {}
    for alpha in ALPHAS:
        found = translator.translate(dev.sources, length=Predicted(alpha), split=False)
        bleu = metric.corpus_score([each.text for each in found], None)
        scores[alpha] = bleu.score
        say(f"alpha {alpha:g}: BLEU {bleu.score:.2f} on {len(dev):,} lines")
    return max(ALPHAS, key=scores.__getitem__)


def tune_trust(translator: Translator, dev: ParallelText, trust: Trust) -> Trust:
    """With the alpha that gains most over `norm`, by the lesser of its gains in BLEU and chrF."""
    dev = _sample(dev)
    metrics = bleu_against(dev.targets), CHRF(references=[dev.targets])
    scores: dict[float, list[float]] = {}
    for alpha in HEDGED_ALPHAS:
        policy = Hedged(trust=replace(trust, alpha=alpha))
        texts = [t.text for t in translator.translate(dev.sources, length=policy, split=False)]
        bleu, chrf = scores[alpha] = [each.corpus_score(texts, None).score for each in metrics]
        say(f"auto with alpha {alpha:g}: BLEU {bleu:.2f}, chrF {chrf:.2f}")

    def gain(alpha: float) -> float:
        return min(score - plain for score, plain in zip(scores[alpha], scores[0], strict=True))

    return replace(trust, alpha=max(HEDGED_ALPHAS, key=gain))


def _sample(dev: ParallelText) -> ParallelText:
    """Lines from all over it."""
    return dev.select(range(0, len(dev), -(-len(dev) // MAX_LINES)))
