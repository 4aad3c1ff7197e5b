"""A made-up language pair that a tiny model learns in seconds.

Each source word has a fixed translation of one to four words, so a length head that reads the
words beats one that only counts them.
"""

import json
import random

WORDS = {
    "ka": "one",
    "lo": "two",
    "mi": "red",
    "nu": "sun",
    "pe": "big old cat",
    "ri": "far from the sea",
}


def pairs(count, seed):
    generator = random.Random(seed)
    sources = [generator.sample(list(WORDS), generator.randint(1, 4)) for _ in range(count)]
    return [" ".join(s) for s in sources], [" ".join(map(WORDS.get, s)) for s in sources]


def write_pairs(folder, name, count, seed=0):
    paths = folder / f"{name}.xx", folder / f"{name}.en"
    for path, lines in zip(paths, pairs(count, seed), strict=True):
        path.write_text("".join(f"{line}\n" for line in lines))
    return paths


def write_config(folder, variant="cross-concat", model=(), units=None, **training):
    """With its data. The run goes to folder/run."""
    folder.mkdir(exist_ok=True)
    write_pairs(folder, "train", 600)
    write_pairs(folder, "valid", 40, seed=1)
    sizes = {"width": 32, "heads": 2, "hidden_width": 48, "positions": 40}
    if dict(model).get("architecture") == "recurrent":
        del sizes["heads"], sizes["hidden_width"]
    sections = {
        "data": {"source": "xx", "target": "en", "vocabulary": 100}
        | ({"units": units} if units else {})
        | {"train_source": ["train.xx"], "train_target": ["train.en"]}
        | {"validation_source": "valid.xx", "validation_target": "valid.en"},
        "model": sizes | {"encoder_layers": 1, "decoder_layers": 1} | dict(model),
        "training": {"steps": 20, "batch_tokens": 300, "learning_rate": 0.01, "warmup": 30}
        | {"validate_every": 10, "checkpoint_every": 10, "patience": 0}
        | {"device": "cpu", "precision": "float32", "threads": 1}
        | training,
    }
    lines = ['output = "run"', f'variant = "{variant}"']
    for name, section in sections.items():
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in section.items())]
    (folder / "config.toml").write_text("\n".join(lines) + "\n")
    return folder / "config.toml"
