"""A tiny Argos package from English to German, whose model CTranslate2 writes."""

import io
import json
import shutil
from pathlib import Path

from ctranslate2.specs import TransformerSpec

from tests.support.networks import converted
from tests.support.paths import ROOT
from tests.support.pieces import save_pieces

TEXT = [
    *filter(None, (ROOT / "examples/sample.en").read_text().split("\n")),
    'Tom & Anna don\'t say "no" to it, do they?',
    "Das Haus ist klein. Unser Zug fährt um halb acht. Wo ist der Bahnhof, bitte?",
]


def save_package(folder, *, bpe=False, target_prefix=""):
    """Fills that folder, and gives the .argosmodel that it writes beside it.

    The plain one is like OpenNMT-py's, with Shaw's positions and no EOS on the source. With
    `bpe` it is like OPUS-MT's.
    """
    folder.mkdir(parents=True, exist_ok=True)
    pieces = _save_merges(folder) if bpe else _save_pieces(folder)
    if bpe:
        source = target = ["</s>", "<unk>", *pieces]
        spec = TransformerSpec.from_config(1, converted.HEADS)
        spec.config.add_source_eos = spec.decoder.start_from_zero_embedding = True
    else:
        source = ["<unk>", "<blank>", *pieces]
        target = [
            "<unk>",
            "<blank>",
            "<s>",
            "</s>",
            *pieces,
            *[target_prefix] * bool(target_prefix),
        ]
        spec = TransformerSpec.from_config(2, converted.HEADS, with_relative_position=True)
    converted.save(converted.randomise(spec, source, target, shaw=not bpe), folder / "model")
    metadata = {"package_version": "1.0", "argos_version": "1.9.0", "target_prefix": target_prefix}
    languages = {"from_code": "en", "from_name": "English", "to_code": "de", "to_name": "German"}
    (folder / "metadata.json").write_text(json.dumps(metadata | languages))
    return pack(folder)


def pack(folder):
    made = shutil.make_archive(folder, "zip", folder.parent, folder.name)
    return Path(made).replace(f"{folder}.argosmodel")


def _save_pieces(folder):
    return save_pieces(folder / "sentencepiece.model", TEXT, 100)


def _save_merges(folder):
    from sacremoses import MosesTokenizer
    from subword_nmt.apply_bpe import BPE
    from subword_nmt.learn_bpe import learn_bpe

    lines, merges = (
        [MosesTokenizer().tokenize(line, return_str=True) for line in TEXT],
        io.StringIO(),
    )
    learn_bpe(lines, merges, 40)
    (folder / "bpe.model").write_text(merges.getvalue())
    return sorted(set(BPE(merges).segment(" ".join(lines)).split()))
