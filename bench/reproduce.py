"""The tables of docs/reproduction.md. `make reproduce` runs it, and a stopped run resumes."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import click
import sacrebleu
from msgspec.structs import replace

from bench.contenders import MODEL
from bench.support import data
from bench.support.multi30k import FOLDER, config_for, train_all
from bench.support.tables import table
from lenbeam import Translation, Translator
from lenbeam.evaluation.compare import (
    System,
    default_policies,
    measure_lengths,
    run_system,
    score_systems,
)
from lenbeam.text.parallel import ParallelText, read_parallel
from lenbeam.training.config import Config
from lenbeam.translate.budget.windows import windows_for
from lenbeam.translator import plan_for

# Each model's variant, its length encoding and its number of seeds.
MODELS = {
    "baseline": ("baseline", "none", 3),
    "no-connection": ("no-connection", "none", 3),
    "cross-concat": ("cross-concat", "none", 3),
    "tokens": ("no-connection", "tokens", 3),
    "characters": ("no-connection", "characters", 1),
    "length-only": ("length-only", "none", 1),
}
BEAMS = [1, 2, 4, 16, 64]
ASKED_SHARES = [0.8, 0.9, 1.0, 1.1, 1.2]  # Of the reference's tokens.
LIMIT_SHARE = 0.9  # Of the reference's characters.
ROUNDS = 3


def configs_of(name: str, multi30k: Path, output: Path) -> list[Config]:
    variant, encoding, seeds = MODELS[name]
    config = config_for(variant, multi30k, output)
    config = replace(config, model=replace(config.model, length_encoding=encoding))
    return [
        replace(config, seed=seed, output=output / f"{name}-{seed}") for seed in range(1, seeds + 1)
    ]


def spread(values: Sequence[float], digits: int = 1) -> str:
    """Returns the mean, and the standard deviation if there are several."""
    mean = f"{statistics.fmean(values):.{digits}f}"
    return mean if len(values) == 1 else f"{mean} ± {statistics.stdev(values):.{digits}f}"


def bleu_of(translations: list[Translation], text: ParallelText) -> float:
    return sacrebleu.corpus_bleu([each.text for each in translations], [text.targets]).score


def compare(
    systems: dict[str, tuple[Translator, str]], text: ParallelText, beam: int
) -> list[System]:
    """Each system is a model and the name of a policy."""
    outputs = {
        name: run_system(translator, text.sources, length=policy, beam=beam)
        for name, (translator, policy) in systems.items()
    }
    return score_systems(outputs, text.targets)[0]


def bleu_cell(system: System) -> str:
    p_value = system.bleu.p_value
    return f"{system.bleu.score:.1f}" + ("" if p_value is None else f" (p {p_value:.3f})")


def variant_tables(models: dict[str, list[Translator]], text: ParallelText) -> None:
    rows = []
    for name, seeds in models.items():
        for policy in default_policies(seeds[0], None):
            runs = [compare({name: (translator, policy)}, text, beam=4)[0] for translator in seeds]
            scores = [run.bleu.score for run in runs]
            rows.append(
                [
                    f"{name}, `{policy}`",
                    spread(scores),
                    ", ".join(f"{score:.1f}" for score in scores),
                    spread([run.character for run in runs]),
                    spread([run.length_ratio for run in runs], digits=3),
                ]
            )
    table(["", "BLEU", "Each seed", "CharacTER", "Length ratio"], rows)

    rows = []
    for name, seeds in models.items():
        tests = [measure_lengths(translator, text) for translator in seeds]
        accuracies = [test.accuracies() for test in tests if test]
        if accuracies:
            alphas = [plan_for(translator).pipeline().alpha for translator in seeds]
            by_method = [spread([each[key] for each in accuracies]) for key in accuracies[0]]
            rows.append([name, *by_method, ", ".join(f"{alpha:g}" for alpha in alphas)])
    table(["", "Length accuracy, %", "Ratio baseline", "Tuned alphas"], rows)


def asked_length_table(models: dict[str, list[Translator]], text: ParallelText) -> None:
    """Asks for shares of each reference's tokens. A flagged line does not count as met."""
    rows = []
    for name, seeds in models.items():
        cells = []
        for share in ASKED_SHARES:
            met_shares, scores = [], []
            for translator in seeds:
                codec = plan_for(translator).pipeline().codec
                lengths = [round(share * len(codec.target(line))) for line in text.targets]
                translations = translator.translate(text.sources, target_lengths=lengths)
                pairs = zip(translations, lengths, strict=True)
                met = sum(each.length == length and not each.flags for each, length in pairs)
                met_shares.append(100 * met / len(text))
                scores.append(bleu_of(translations, text))
            cells.append(f"{statistics.fmean(met_shares):.1f}%, {statistics.fmean(scores):.1f}")
        rows.append([name, *cells])
    table(["Met exactly, and BLEU", *(f"{share:.0%}" for share in ASKED_SHARES)], rows)


def budget_table(models: dict[str, Translator], text: ParallelText) -> None:
    limits = [round(LIMIT_SHARE * len(line)) for line in text.targets]
    budgets = {"none": {}, "isometric": {"isometric": True}, "limit": {"max_chars": limits}}
    rows = []
    for name, translator in models.items():
        seconds, outputs = {budget: [] for budget in budgets}, {}
        translator.translate(text.sources[:16], isometric=True)
        for _ in range(ROUNDS):
            for budget, options in budgets.items():
                start = time.perf_counter()
                outputs[budget] = translator.translate(text.sources, **options)
                seconds[budget].append(time.perf_counter() - start)
        for budget, translations in outputs.items():
            unflagged = sum(not each.flags for each in translations) / len(text)
            times = zip(seconds[budget], seconds["none"], strict=True)
            ratio = statistics.median(own / plain for own, plain in times)
            bleu = bleu_of(translations, text)
            rows.append([name, budget, f"{unflagged:.1%}", f"{bleu:.1f}", f"{ratio:.1f}"])
    table(["", "Budget", "With no flag", "BLEU", "Relative time"], rows)
    isometric = sum(
        all(window.holds(target) for window in windows_for(source, None, isometric=True))
        for source, target in zip(text.sources, text.targets, strict=True)
    )
    print(f"Of the references, {isometric / len(text):.1%} are isometric.\n")


def beam_table(title: str, translator: Translator, text: ParallelText) -> None:
    systems = {policy: (translator, policy) for policy in ("norm", "none", "predicted")}
    alpha = plan_for(translator).pipeline().alpha
    print(f"{title}, {len(text):,} lines, alpha {alpha:g}: BLEU, and the length ratio\n")
    rows = (
        [beam, *(f"{bleu_cell(s)}, {s.length_ratio:.3f}" for s in compare(systems, text, beam))]
        for beam in BEAMS
    )
    table(["Beam", *systems], rows)


@click.command()
@click.option("--multi30k", type=FOLDER, default="data/multi30k", help="With train.de and so on.")
@click.option("--news", type=FOLDER, help="With newstest2014.en and .de.  [default: download]")
@click.option("--output", type=FOLDER, default="runs/reproduction")
@click.option("--only", type=click.Choice(["multi30k", "t5-small"]))
def main(multi30k: Path, news: Path | None, output: Path, only: str | None) -> None:
    if only != "t5-small":
        text = read_parallel([multi30k / "test2016.de"], [multi30k / "test2016.en"])
        configs = {name: configs_of(name, multi30k, output) for name in MODELS}
        train_all([config for seeds in configs.values() for config in seeds])
        models = {
            name: [Translator(config.output) for config in seeds] for name, seeds in configs.items()
        }
        variant_tables(models, text)
        asked_length_table({name: models[name] for name in ("no-connection", "tokens")}, text)
        budget_table({name: models[name][0] for name in ("baseline", "characters")}, text)
        beam_table("Multi30k, cross-concat", models["cross-concat"][0], text)
    if only != "multi30k":
        text = ParallelText("newstest2014", *data.news(news, 2014, every=20))
        beam_table("t5-small", Translator(MODEL, target="de"), text)


if __name__ == "__main__":
    main()
