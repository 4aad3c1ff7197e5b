"""Makes parallel text from source text, with the model's own translations."""

from tqdm import tqdm

from lenbeam.progress import say
from lenbeam.results import Flag
from lenbeam.text.parallel import ParallelText, SourceText
from lenbeam.training.data import require_pairs
from lenbeam.translator import Translator, settings_of


def translated(
    translator: Translator, text: SourceText, *, max_length: int, least: int
) -> ParallelText:
    """Skips the lines that give no usable pair, and says how many. `least` must be worth trying.

    The policy is `norm`, so that no earlier predictor has a say in the lengths.
    """
    codec = settings_of(translator).pipeline.codec
    lines = [line for line in map(str.strip, text.sources) if line]
    lines = [line for line in lines if 0 < len(codec.source(line) or ()) <= max_length]
    require_pairs(text.name, len(lines), least)
    found = translator.stream(lines, length="norm", split=False)
    pairs = ParallelText(text.name, [], [])
    for line, each in zip(lines, tqdm(found, "translating", len(lines), disable=None), strict=True):
        if Flag.LENGTH_CAP not in each.flags:
            pairs.sources.append(line)
            pairs.targets.append(each.text)
    say(
        f"{text.name}: translated {len(pairs):,} lines; skipped {len(text) - len(lines):,} that "
        f"are empty or have over {max_length:,} tokens, and {len(lines) - len(pairs):,} whose "
        "translation did not end"
    )
    return pairs
