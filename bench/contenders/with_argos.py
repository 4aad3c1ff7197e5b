"""An Argos package under CTranslate2, with the settings of argostranslate. A line is a sentence."""

import json
import tempfile
import zipfile
from pathlib import Path

from lenbeam.benchmark.contender import BEAM, Translate


def load(model: str, *, precision: str = "auto", beam: int = BEAM, **changes: object) -> Translate:
    """`model` is an .argosmodel or its folder. `changes` go to `translate_batch`."""
    import ctranslate2

    with tempfile.TemporaryDirectory() as scratch:
        if (folder := Path(model)).is_file():
            with zipfile.ZipFile(folder) as archive:
                archive.extractall(scratch)
            folder = next(Path(scratch).glob("*/metadata.json")).parent
        metadata = json.loads((folder / "metadata.json").read_bytes())
        cut, join = tokenizer(folder, metadata["from_code"], metadata["to_code"])
        translator = ctranslate2.Translator(str(folder / "model"), compute_type=precision)
    prefix = [tag] if (tag := metadata.get("target_prefix")) else []
    options = {"beam_size": beam, "length_penalty": 0.2, "replace_unknowns": True} | changes

    def translate(lines: list[str]) -> list[str]:
        results = translator.translate_batch(
            list(map(cut, lines)),
            [prefix] * len(lines),
            max_batch_size=32,
            batch_type="tokens",
            **options,
        )
        return [join(result.hypotheses[0][len(prefix) :]).strip() for result in results]

    return translate


def tokenizer(folder: Path, source: str, target: str):
    """A function from text to tokens, and one back."""
    if (folder / "sentencepiece.model").exists():
        import sentencepiece

        pieces = sentencepiece.SentencePieceProcessor(str(folder / "sentencepiece.model"))
        return (
            lambda text: pieces.encode(text, out_type=str),
            lambda tokens: "".join(pieces.decode_pieces(tokens)).replace("\u2581", " "),
        )
    import sacremoses
    from subword_nmt.apply_bpe import BPE

    with (folder / "bpe.model").open(encoding="utf-8") as file:
        merges = BPE(file)
    normalizer, words = sacremoses.MosesPunctNormalizer(source), sacremoses.MosesTokenizer(source)
    joiner = sacremoses.MosesDetokenizer(target)
    return (
        lambda text: merges.segment_tokens(words.tokenize(normalizer.normalize(text))),
        lambda tokens: joiner.detokenize(f"{' '.join(tokens)} ".replace("@@ ", "").split()),
    )
