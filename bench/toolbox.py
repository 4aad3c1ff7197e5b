"""Other techniques, for docs/reproduction.md. `make toolbox` runs it, and trains what it lacks."""

import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import click
import sacrebleu
from msgspec.structs import replace

from bench.support.multi30k import FOLDER, config_for, train_all
from bench.support.tables import table
from lenbeam import Sampling, Translator
from lenbeam.evaluation.attention import draw_attention
from lenbeam.length.policies import POLICIES
from lenbeam.text.parallel import ParallelText, read_parallel
from lenbeam.tokenizers.tokenizer import UNKNOWN_TEXT, WORD_START
from lenbeam.tokenizers.words import cut_words
from lenbeam.training.averaging import average
from lenbeam.training.checkpoints import Checkpoints
from lenbeam.training.config import Config

TRANSFORMERS = ["baseline", "cross-concat"]
AVERAGED = 3
CHECKED = slice(None, None, 5)  # The lines that the reference, which is slow, translates too.


def configs(multi30k: Path, output: Path, steps: int | None) -> list[Config]:
    base = config_for("no-connection", multi30k, output, "multi30k-recurrent")
    full = [
        replace(base, output=output / "recurrent"),
        *(config_for(variant, multi30k, output) for variant in TRANSFORMERS),
        replace(base, output=output / "words", data=replace(base.data, units="words")),
        replace(base, output=output / "no-attention", model=replace(base.model, attention="none")),
    ]
    return [replace(c, training=replace(c.training, steps=steps or c.training.steps)) for c in full]


def dice_dictionary(text: ParallelText) -> dict[str, str]:
    """For each source word, the target word whose sentences overlap most with its own."""

    def words(line: str) -> list[str]:
        return sorted({word.removeprefix(WORD_START) for word in cut_words(line)})

    sources, targets, both = Counter(), Counter(), defaultdict(Counter)
    for source, target in zip(map(words, text.sources), map(words, text.targets), strict=True):
        sources.update(source)
        targets.update(target)
        for word in source:
            both[word].update(target)
    return {
        word: max(met, key=lambda other: met[other] / (sources[word] + targets[other]))
        for word, met in both.items()
    }


class Tables:
    def __init__(self, runs: Path, text: ParallelText) -> None:
        self.runs, self.text = runs, text

    def texts(self, translator: Translator, lines: slice = slice(None), **options) -> list[str]:
        options = {"length": "norm", "split": False} | options
        return [each.text for each in translator.translate(self.text.sources[lines], **options)]

    def figures(self, texts: list[str]) -> list[str]:
        bleu = sacrebleu.corpus_bleu(texts, [self.text.targets])
        return [f"{bleu.score:.1f}", f"{bleu.ratio:.3f}"]

    def against_reference(self, model: object, **where) -> list[str]:
        found = self.texts(Translator(model, backend="torch", **where))
        wanted = self.texts(Translator(model, backend="reference", **where), CHECKED)
        same = sum(map(str.__eq__, found[CHECKED], wanted))
        return [*self.figures(found), f"{same:,} of {len(wanted):,}"]

    def models(self) -> None:
        rows = [
            [name, *self.against_reference(self.runs / name)]
            for name in ("recurrent", "no-attention", "words")
        ]
        members = [self.runs / name for name in TRANSFORMERS]
        for member in members:
            rows.append(
                [
                    member.name,
                    *self.figures(self.texts(Translator(member, precision="float32"))),
                    "",
                ]
            )
        for kind in ("linear", "log-linear"):
            rows.append([f"{kind} ensemble", *self.against_reference(members, ensemble=kind)])
        rows.append(
            ["with recurrent", *self.against_reference([*members, self.runs / "recurrent"])]
        )
        table(["", "BLEU", "Length ratio", "The reference's text"], rows)

    def searches(self) -> None:
        searches = {
            "sampling": {"sampling": Sampling(seed=1), "length": "none"},
            "temperature 0.5": {"sampling": Sampling(seed=1, temperature=0.5), "length": "none"},
            "top-k 5": {"sampling": Sampling(seed=1, top_k=5), "length": "none"},
            "top-p 0.7": {"sampling": Sampling(seed=1, top_p=0.7), "length": "none"},
            "greedy": {"beam": 1},
        } | {f"beam 4, `{name}`": {"length": name} for name in POLICIES}
        both = [Translator(self.runs / name) for name in ("recurrent", "cross-concat")]
        rows = (
            [name, *(", ".join(self.figures(self.texts(each, **options))) for each in both)]
            for name, options in searches.items()
        )
        fast = ", ".join(self.figures(self.texts(both[1], preset="fast", length="predicted")))
        header = ["BLEU, and the length ratio", "recurrent", "cross-concat"]
        table(header, [*rows, ["the same, `fast`", "", fast]])

    def averages(self) -> None:
        def bleu(paths: list[Path]) -> str:
            with tempfile.TemporaryDirectory() as folder:
                average(paths, Path(folder))
                return self.figures(self.texts(Translator(folder)))[0]

        runs = {
            name: Checkpoints(self.runs / name).paths() for name in [*TRANSFORMERS, "recurrent"]
        }
        rows = ([name, bleu(paths[-1:]), bleu(paths[-AVERAGED:])] for name, paths in runs.items())
        table(["BLEU", "The last checkpoint", f"The mean of the last {AVERAGED}"], rows)

    def unknown_words(self, dictionary: dict[str, str]) -> None:
        translator, rows = Translator(self.runs / "words"), []
        for name, options in {
            "banned": {},
            "`allow_unknown`": {"allow_unknown": True},
            "copied": {"replace_unknown": True},
            "looked up": {"replace_unknown": dictionary},
        }.items():
            texts = self.texts(translator, **options)
            rows.append([name, self.figures(texts)[0], "".join(texts).count(UNKNOWN_TEXT)])
        table(["Unknown words", "BLEU", "Unknown tokens left"], rows)

    def scores(self) -> None:
        translator, sources = Translator(self.runs / "cross-concat"), self.text.sources
        found = translator.translate(sources, length="none", split=False)
        scores = translator.score(sources, [each.text for each in found])
        same = sum(
            abs(t.score - s.log_probability) < 1e-4 for t, s in zip(found, scores, strict=True)
        )
        print(f"Scoring the output gives back its sum on {same:,} of {len(found):,} lines.\n")


@click.command()
@click.option("--multi30k", type=FOLDER, default="data/multi30k", help="With train.de and so on.")
@click.option("--output", type=FOLDER, default="runs/toolbox")
@click.option("--steps", type=click.IntRange(1), help="Of every model, in place of its config's.")
def main(multi30k: Path, output: Path, steps: int | None) -> None:
    train_all(configs(multi30k, output, steps))
    train, test = (
        read_parallel([multi30k / f"{n}.de"], [multi30k / f"{n}.en"]) for n in ("train", "test2016")
    )
    tables = Tables(output, test)
    tables.models()
    tables.searches()
    tables.averages()
    tables.unknown_words(dice_dictionary(train))
    tables.scores()
    line = "Ein Mann hat seinem kleinen Hund einen roten Ball zugeworfen."
    (found,) = Translator(output / "words").translate([line], attention=True)
    Path("build/attention.png").write_bytes(draw_attention(found.attention, "png"))


if __name__ == "__main__":
    main()
