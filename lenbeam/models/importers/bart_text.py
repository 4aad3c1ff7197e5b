"""The tokenizers and language tags of the families in bart.py."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from lenbeam.errors import ModelError
from lenbeam.languages import is_one_language
from lenbeam.models.checkpoint import Checkpoint, LanguageTags, Network, TagPlace, Task
from lenbeam.models.importers.config import Config, read_search_defaults
from lenbeam.models.storage.hub import ModelFiles, read_json
from lenbeam.tokenizers.codec import Frame
from lenbeam.tokenizers.tokenizer import (
    UNKNOWN_TEXT,
    JsonTokenizer,
    RenumberedTokenizer,
    Tokenizer,
    check_numbered,
    open_pieces,
    piece_list,
)

TextReader = Callable[[ModelFiles, dict[str, Any], Network], Checkpoint]

FAIRSEQ_PIECES = "sentencepiece.bpe.model"
FAIRSEQ_FIRST = ["<s>", "<pad>", "</s>", UNKNOWN_TEXT]
# In the order of their tokens, which follow the vocabulary. These models' files do not list them.
M2M_100_CODES = {
    "m2m100": """af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga
    gd gl gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn
    mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk
    ur uz vi wo xh yi yo zh zu""",
    "wmt21": "en ha is ja cs ru zh de",
}
MBART_CODES = """ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR
    lt_LT lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN"""
MBART_50_CODES = f"""{MBART_CODES} af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN
    mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES
    sl_SI"""


class _AddedToken(msgspec.Struct):
    content: str


class _TokenizerConfig(msgspec.Struct):
    added_tokens_decoder: dict[str, _AddedToken] = {}


def bart(files: ModelFiles, stored: dict[str, Any], network: Network) -> Checkpoint:
    path = files.require_tokenizer("tokenizer.json", "vocab.json")
    merges = files.require_tokenizer("merges.txt") if path.name == "vocab.json" else None
    generation, highest = _generation(files, stored), network.spec.vocabulary - 1
    first = Config(files.name, stored, {"bos_token_id": 0}).integer("bos_token_id", 0, highest)
    forced = []
    if generation.get("forced_bos_token_id") is not None:
        forced = [Config(files.name, generation, {}).integer("forced_bos_token_id", 0, highest)]
    return replace(
        _with(network, JsonTokenizer(path, merges)),
        frame=Frame(before=(first,), forced=tuple(forced), hidden=frozenset([first])),
        search_defaults={"": read_search_defaults(files.name, generation, network.spec.max_target)},
    )


def marian(files: ModelFiles, stored: dict[str, Any], network: Network) -> Checkpoint:
    settings = files.optional_json("tokenizer_config.json")
    numbers_path = files.require_tokenizer("vocab.json")
    source = target = _numbers(numbers_path)
    if settings.get("separate_vocabs"):
        target = _numbers(files.require_tokenizer("target_vocab.json"))
    pieces_path = files.require_tokenizer("source.spm")
    cut_source = open_pieces(pieces_path)
    cut_target = open_pieces(files.require_tokenizer("target.spm"))
    check_numbered(cut_source, source, (pieces_path, numbers_path))
    added = _added_tokens(files)
    tags = _like(r">>\w+<<", source | added)
    added |= {tag: source[tag] for tag in tags if tag in source}
    tokenizer = RenumberedTokenizer((cut_source, source), (cut_target, target), added)
    # It may name a family of languages, or several. With no tags, it has only one target.
    reads, writes = settings.get("source_lang"), settings.get("target_lang")
    reads = reads if is_one_language(reads) else None
    writes = writes if re.fullmatch(r"[a-z]{2,3}", str(writes)) else None
    tasks = [Task(reads, tag[2:-2], f"{tag} ") for tag in tags] or [Task(reads, writes, "")]
    return replace(_with(network, tokenizer), tasks=tuple(tasks))


def m2m_100(files: ModelFiles, stored: dict[str, Any], network: Network) -> Checkpoint:
    """NLLB has the same network, and a tokenizer of its own."""
    settings = files.optional_json("tokenizer_config.json")
    if path := files.find("vocab.json"):
        numbers = _numbers(path)
        codes = M2M_100_CODES["wmt21" if settings.get("language_codes") == "wmt21" else "m2m100"]
        added = _added_tokens(files)
        added |= {f"__{code}__": token for token, code in enumerate(codes.split(), len(numbers))}
        tags = {tag[2:-2]: added[tag] for tag in _like(r"__\w+__", added)}
        side = open_pieces(files.require_tokenizer(FAIRSEQ_PIECES)), numbers
        checkpoint = _with(network, RenumberedTokenizer(side, side, added))
        return _tagged(files, stored, checkpoint, tags, "first")

    pattern = r"[a-z]{3}_[A-Z][a-z]{3}"
    lists = files.optional_json("special_tokens_map.json") | settings
    listed = lists.get("additional_special_tokens") or lists.get("extra_special_tokens") or []
    tokenizer = _fairseq_tokenizer(files, _like(pattern, map(str, listed)))
    known = tokenizer.vocabularies()[0]
    tags = {code: known[code] for code in _like(pattern, known)}
    place: TagPlace = "after" if settings.get("legacy_behaviour") else "first"
    return _tagged(files, stored, _with(network, tokenizer), tags, place)


def mbart(files: ModelFiles, stored: dict[str, Any], network: Network) -> Checkpoint:
    named = files.optional_json("tokenizer_config.json").get("tokenizer_class") or stored.get(
        "tokenizer_class"
    )
    is_50 = "50" in str(named)
    codes = (MBART_50_CODES if is_50 else MBART_CODES).split()
    tokenizer = _fairseq_tokenizer(files, codes)
    known = tokenizer.vocabularies()[0]
    tags = {code: known[code] for code in _like(r"[a-z]{2}_[A-Z]{2}", known)}
    return _tagged(files, stored, _with(network, tokenizer), tags, "first" if is_50 else "last")


def _with(network: Network, tokenizer: Tokenizer) -> Checkpoint:
    name, spec, paths = network.name, network.spec, network.paths
    return Checkpoint(name, spec, network.read, tokenizer, paths=paths, read_rows=network.read_rows)


def _like(pattern: str, tokens: Iterable[str]) -> list[str]:
    return list(filter(re.compile(pattern).fullmatch, tokens))


def _numbers(path: Path) -> dict[str, int]:
    numbers = read_json(path, dict[str, int])
    if UNKNOWN_TEXT not in numbers or min(numbers.values()) < 0:
        raise ModelError(
            f"{path} is not a usable tokenizer: it lacks {UNKNOWN_TEXT}, or has an id below 0"
        )
    return numbers


def _added_tokens(files: ModelFiles) -> dict[str, int]:
    """The special ones, and any that came with fine-tuning."""
    older = files.find("added_tokens.json")
    added = read_json(older, dict[str, int]) if older else {}
    if newer := files.find("tokenizer_config.json"):
        listed = read_json(newer, _TokenizerConfig).added_tokens_decoder
        added |= {
            token.content: int(number) for number, token in listed.items() if number.isdecimal()
        }
    return {text: token for text, token in added.items() if text and token >= 0}


def _generation(files: ModelFiles, stored: dict[str, Any]) -> dict[str, Any]:
    return files.optional_json("generation_config.json") or stored


def _fairseq_tokenizer(files: ModelFiles, tags: list[str]) -> Tokenizer:
    path = files.require_tokenizer("tokenizer.json", FAIRSEQ_PIECES)
    if path.suffix == ".json":
        return JsonTokenizer(path)
    pieces = open_pieces(path)
    # fairseq has four special tokens in place of SentencePiece's three.
    tokens = [*FAIRSEQ_FIRST, *piece_list(pieces)[3:], *tags, "<mask>"]
    side = pieces, {text: token for token, text in enumerate(tokens)}
    return RenumberedTokenizer(side, side, _added_tokens(files))


def _tagged(
    files: ModelFiles,
    stored: dict[str, Any],
    checkpoint: Checkpoint,
    tags: Mapping[str, int],
    place: TagPlace,
) -> Checkpoint:
    tags = {code: tags[code] for code in sorted(tags) if tags[code] < checkpoint.spec.vocabulary}
    if not tags:
        raise ModelError(f"the tokenizer of {files.name} has no language tokens that its model has")
    key = "decoder_start_token_id" if place == "last" else "forced_bos_token_id"
    tuned = _generation(files, stored).get(key)
    source = str(files.optional_json("tokenizer_config.json").get("src_lang") or "en")
    target = next((code for code, token in tags.items() if token == tuned), None)
    frame = Frame(hidden=frozenset([FAIRSEQ_FIRST.index("<s>"), *tags.values()]))
    return replace(checkpoint, frame=frame, tags=LanguageTags(tags, place, source, target))
