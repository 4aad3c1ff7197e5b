"""The adapter for CTranslate2."""

import json
import sys
from pathlib import Path

from lenbeam.benchmark.contender import BEAM, Settings, Translate
from lenbeam.benchmark.workload import TaskModel, length_cap, sources_of

BATCH_SIZES = 32, 16, 64, 8
THREADS_OF_A_WORKER = 4  # What its manual suggests, where there are enough.


def choices(threads: int) -> list[list[Settings]]:
    """Returns the groups of settings among which it is fastest, with the likeliest first."""
    team_sizes = [1, threads]
    if threads >= 2 * THREADS_OF_A_WORKER:
        team_sizes.insert(1, THREADS_OF_A_WORKER)
    layouts = [
        {"inter_threads": threads // size, "intra_threads": size}
        for size in dict.fromkeys(team_sizes)
    ]
    return [layouts, [{"batch": size} for size in BATCH_SIZES]]


def load(
    model: TaskModel,
    *,
    folder: str,
    precision: str,
    inter_threads: int,
    intra_threads: int,
    batch: int,
    beam: int = BEAM,
) -> Translate:
    """`folder` holds the model in CTranslate2's format."""
    # It imports these if it can, for its converters. They would count against its memory.
    sys.modules.update(torch=None, transformers=None)  # type: ignore[call-overload]
    import ctranslate2

    checkpoint = model.checkpoint()
    codec = model.codec()
    source_names = _vocabulary(Path(folder), "source")
    target_names = _vocabulary(Path(folder), "target")
    target_tokens = {name: token for token, name in enumerate(target_names)}
    forced = [target_names[token] for token in codec.frame.forced]
    translator = ctranslate2.Translator(
        folder, compute_type=precision, inter_threads=inter_threads, intra_threads=intra_threads
    )

    def translate(lines: list[str]) -> list[str]:
        sources = sources_of(lines, codec)
        results = translator.translate_batch(
            [[source_names[token] for token in source] for source in sources],
            target_prefix=[forced] * len(sources) if forced else None,
            max_batch_size=batch,  # It sorts by length before it cuts batches.
            beam_size=beam,
            max_decoding_length=length_cap(sources, checkpoint),
            disable_unk=True,
        )
        best = (result.hypotheses[0] for result in results)
        return [codec.decode([target_tokens[name] for name in names]) for names in best]

    return translate


def _vocabulary(folder: Path, side: str) -> list[str]:
    shared = folder / "shared_vocabulary.json"
    path = shared if shared.exists() else folder / f"{side}_vocabulary.json"
    names: list[str] = json.loads(path.read_bytes())
    return names
