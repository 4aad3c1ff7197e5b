"""Scores a model on a test set, under several length policies."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cer import calculate_cer
from sacrebleu import CHRF
from sacrebleu.significance import PairedTest, Result

from lenbeam.errors import LenbeamError
from lenbeam.evaluation.bleu import bleu_against
from lenbeam.evaluation.lengths import Lengths, accuracy, by_ratio
from lenbeam.results import Flag
from lenbeam.text.parallel import ParallelText
from lenbeam.translate.call import Call
from lenbeam.translate.measuring import predict_lengths
from lenbeam.translator import Translator, plan_for


@dataclass(frozen=True)
class MetricScore:
    score: float
    interval: float  # Half the width of the 95% interval, by bootstrap.
    p_value: float | None  # Against the first system, by paired bootstrap.


@dataclass(frozen=True)
class System:
    name: str
    bleu: MetricScore
    chrf: MetricScore
    character: float
    length_ratio: float  # Output words over reference words, as BLEU counts them.
    tokens_per_second: float
    capped_lines: int


@dataclass(frozen=True)
class Output:
    texts: list[str]
    tokens_per_second: float
    capped_lines: int


@dataclass(frozen=True)
class LengthTest:
    """Of the pairs that have text on both sides."""

    true: Lengths
    predicted: Lengths
    baseline: Lengths

    def accuracies(self) -> dict[str, float]:
        return {
            "head": accuracy(self.predicted, self.true),
            "ratio_baseline": accuracy(self.baseline, self.true),
        }


def run_system(translator: Translator, sources: list[str], **options: Any) -> Output:
    """Without text handling or a summariser's own limits, so that only the options differ."""
    plan = plan_for(translator, split=False, **options)
    pipeline = replace(plan.pipeline(), search_defaults=None)
    call = Call(replace(plan, substitute=pipeline))
    start = time.perf_counter()
    found = call.translate_all(sources)
    seconds = time.perf_counter() - start
    texts = [each.text for each in found]
    tokens = sum(len(pipeline.codec.target(text) or ()) for text in texts)
    return Output(texts, tokens / seconds, sum(Flag.LENGTH_CAP in each.flags for each in found))


def default_policies(translator: Translator, alpha: float | None) -> list[str]:
    pipeline = plan_for(translator).pipeline()
    names = ["norm", "predicted"] if pipeline.head or alpha is not None else ["norm"]
    return names if pipeline.spec.translates() else []


def score_systems(
    outputs: Mapping[str, Output], references: list[str]
) -> tuple[list[System], dict[str, str]]:
    """Their scores, and sacrebleu's signature for each measure."""
    bleu = bleu_against(references)
    metrics = {"bleu": bleu, "chrf": CHRF(references=[references])}
    named: list[tuple[str, Sequence[str]]] = [
        (name, output.texts) for name, output in outputs.items()
    ]
    signatures, table = PairedTest(named, metrics, None, test_type="bs")()
    scores = [_scores([r for r in table[key] if isinstance(r, Result)]) for key in signatures]
    systems = [
        System(
            name,
            scores[0][index],
            scores[1][index],
            character_error_rate(output.texts, references),
            bleu.corpus_score(output.texts, None).ratio,
            output.tokens_per_second,
            output.capped_lines,
        )
        for index, (name, output) in enumerate(outputs.items())
    ]
    return systems, dict(zip(metrics, map(str, signatures.values()), strict=True))


def _scores(results: list[Result]) -> list[MetricScore]:
    # sacrebleu counts the samples that differ by more than the systems do, so two systems that do
    # not differ at all get its lowest p.
    return [
        MetricScore(
            r.score,
            float(r.ci or 0),
            r.p_value and (1 if r.score == results[0].score else r.p_value),
        )
        for r in results
    ]


def character_error_rate(texts: list[str], references: list[str]) -> float:
    """CharacTER (Wang, Peter, Rosendahl and Ney 2016), in per cent. Lower is better."""
    pairs = ((text.split(), other.split()) for text, other in zip(texts, references, strict=True))
    # The library divides by the length of each side.
    rates = [calculate_cer(a, b) if a and b else 1.0 for a, b in pairs if a or b]
    return 100 * float(np.mean(rates))


def measure_lengths(translator: Translator, text: ParallelText) -> LengthTest | None:
    """None if the model has no length head."""
    plan = plan_for(translator, split=False)
    pipeline = plan.pipeline()
    if pipeline.head is None:
        return None
    predicted = np.array(predict_lengths(plan, text.sources))
    codec = pipeline.codec
    sizes = np.array([len(codec.tokenizer.encode(line.strip())) + 1 for line in text.sources])
    true = np.array([len(codec.target(line.strip()) or ()) for line in text.targets])
    usable = (predicted > 0) & (true > 0)
    if not usable.any():
        raise LenbeamError(f"{text.name}: no pair has text on both sides")
    return LengthTest(true[usable], predicted[usable], by_ratio(sizes[usable], pipeline.head.ratio))
