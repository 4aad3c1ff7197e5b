"""The tables of docs/reproduction.md. `make reproduce` runs it, and a stopped run resumes."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
from msgspec.structs import replace

from bench.contenders import MODEL
from bench.support import data
from bench.support.tables import table
from lenbeam import Translator
from lenbeam._util.machine import usable_cores
from lenbeam.evaluation.compare import (
    System,
    default_policies,
    measure_lengths,
    run_system,
    score_systems,
)
from lenbeam.text.parallel import ParallelText, read_parallel
from lenbeam.training.config import Config, read_config
from lenbeam.training.run import train
from lenbeam.translator import plan_for

VARIANTS = ["baseline", "cross-concat", "no-connection", "length-only"]
BEAMS = [1, 2, 4, 16, 64]
FOLDER = click.Path(path_type=Path, file_okay=False)


def config_for(variant: str, multi30k: Path, output: Path, example: str = "multi30k") -> Config:
    config = read_config(Path(__file__).parents[1] / "examples" / f"{example}.toml")
    files = replace(
        config.data,
        train_source=(multi30k / "train.de",),
        train_target=(multi30k / "train.en",),
        validation_source=multi30k / "val.de",
        validation_target=multi30k / "val.en",
    )
    # Runs side by side use the cores better than one run's threads do.
    training = replace(config.training, threads=max(usable_cores() // len(VARIANTS), 1))
    return replace(config, variant=variant, output=output / variant, data=files, training=training)


def train_all(configs: list[Config]) -> None:
    """A run that is done is only looked at."""
    workers = min(usable_cores(), len(configs))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(train, configs))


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


def variant_tables(translators: dict[str, Translator], text: ParallelText) -> None:
    systems = {
        f"{variant}, `{policy}`": (translator, policy)
        for variant, translator in translators.items()
        for policy in default_policies(translator, None)
    }
    rows = [
        [
            s.name,
            bleu_cell(s),
            f"{s.bleu.interval:.1f}",
            f"{s.character:.1f}",
            f"{s.length_ratio:.3f}",
        ]
        for s in compare(systems, text, beam=4)
    ]
    table(["", "BLEU", "95% interval, ±", "CharacTER", "Length ratio"], rows)
    found = {
        name: lengths.accuracies()
        for name, each in translators.items()
        if (lengths := measure_lengths(each, text))
    }
    rows = [[name, *(f"{share:.1f}%" for share in each.values())] for name, each in found.items()]
    table(["", "Length accuracy", "Ratio baseline"], rows)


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
        train_all([config_for(variant, multi30k, output) for variant in VARIANTS])
        translators = {variant: Translator(output / variant) for variant in VARIANTS}
        variant_tables(translators, text)
        beam_table("Multi30k, cross-concat", translators["cross-concat"], text)
    if only != "multi30k":
        text = ParallelText("newstest2014", *data.news(news, 2014, every=20))
        beam_table("t5-small", Translator(MODEL, target="de"), text)


if __name__ == "__main__":
    main()
