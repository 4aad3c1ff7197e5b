"""A small model of each family, with its tokenizer, built and briefly trained by transformers.

Each has the real checkpoints' config values and files, but for its sizes. Every weight starts at
random. It then learns a little of copying, so that its outputs end at varied lengths.
"""

import json
import random

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import ByteLevelBPETokenizer
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M_100_CODES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

from tests.support.networks.models import SENTENCES, edit_config
from tests.support.paths import ROOT
from tests.support.pieces import save_pieces

TEXT = [*SENTENCES, *(ROOT / "LICENSE").read_text().split("\n")]
WORDS = sorted({word for line in SENTENCES for word in line.split()})[::6]
GERMAN = ["Das Haus ist klein.", "Unser Zug fährt um halb acht.", "Wo ist der Bahnhof, bitte?"]
POSITIONS = 64
# What tells each model's tokenizer, and then lenbeam, to go from English to German.
LANGUAGES = {
    "m2m100": ("en", "de"),
    "nllb": ("eng_Latn", "deu_Latn"),
    "mbart": ("en_XX", "de_DE"),
    "mbart50": ("en_XX", "de_DE"),
}
NAMES = ["marian", "marian-separate", "bart", "flan", "mt5", *LANGUAGES]
MADLAD_CODES = ["de", "en", "fr", "fr_CA", "zh", "zh_Hant", "CA", "Hant", "translate", ""]


def sentences(count, seed=0):
    chance = random.Random(seed)
    return [" ".join(chance.choices(WORDS, k=chance.randint(2, 5))) for _ in range(count)]


def write_json(path, content):
    path.write_text(json.dumps(content))


def numbered(first, pieces, last=()):
    """In another order than SentencePiece's, as real vocabularies are."""
    return {piece: i for i, piece in enumerate([*first, *sorted(set(pieces)), *last])}


def marian_text(folder, separate):
    source = save_pieces(folder / "source.spm", TEXT, 150)
    target = save_pieces(folder / "target.spm", TEXT + GERMAN * 9, 120)
    first = ["</s>", "<unk>"]
    if separate:
        # The two must agree on the id of padding.
        vocabulary = numbered([*first, "<pad>"], source)
        write_json(folder / "target_vocab.json", other := numbered([*first, "<pad>"], target))
    else:
        vocabulary = other = numbered(first, [*source, *target, ">>deu<<", ">>nld<<"], ["<pad>"])
    write_json(folder / "vocab.json", vocabulary)
    languages = {"source_lang": "en", "target_lang": "de" if separate else "gmw"}
    write_json(folder / "tokenizer_config.json", languages | {"separate_vocabs": separate})
    return {
        "vocab_size": len(vocabulary),
        "decoder_vocab_size": len(other),
        "share_encoder_decoder_embeddings": not separate,
        "pad_token_id": other["<pad>"],
        "decoder_start_token_id": other["<pad>"],
        "activation_function": "swish",
        "scale_embedding": True,
    }


def write_text(folder, name):
    """The tokenizer's files as the hub has them. Gives its class, and the model's config."""
    if name.startswith("marian"):
        return "MarianTokenizer", "marian", marian_text(folder, name != "marian")
    if name == "bart":
        tokenizer = ByteLevelBPETokenizer()
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        tokenizer.train_from_iterator(TEXT, 350, 1, False, special)
        tokenizer.save_model(str(folder))
        return "BartTokenizer", "bart", {}
    if name in ("flan", "mt5"):
        save_pieces(folder / "spiece.model", TEXT, 150, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
        write_json(folder / "tokenizer_config.json", {"extra_ids": 0})
        config = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
        return "T5Tokenizer", name.replace("flan", "t5"), config | {"decoder_start_token_id": 0}
    kind = "unigram" if name.startswith("mbart") else "bpe"
    pieces = save_pieces(folder / "sentencepiece.bpe.model", TEXT, 150, model_type=kind)
    if name == "m2m100":
        write_json(folder / "vocab.json", numbered(["<s>", "<pad>", "</s>", "<unk>"], pieces))
        tags = [f"__{code}__" for code in M2M_100_CODES["m2m100"]]
        write_json(folder / "tokenizer_config.json", {"additional_special_tokens": tags})
        return "M2M100Tokenizer", "m2m_100", {}
    if name == "nllb":
        write_json(folder / "tokenizer_config.json", {"additional_special_tokens": NLLB_CODES})
        return "NllbTokenizer", "m2m_100", {}
    write_json(folder / "tokenizer_config.json", {"bos_token": "<s>"})
    config = {"scale_embedding": True, "decoder_start_token_id": 2}
    return f"{name.replace('mb', 'MB')}Tokenizer", "mbart", config


def open_tokenizer(folder, name):
    languages = dict(zip(["src_lang", "tgt_lang"], LANGUAGES.get(name, ()), strict=False))
    return transformers.AutoTokenizer.from_pretrained(folder, **languages)


def save(folder, name):
    tokenizer_class, kind, changes = write_text(folder, name)
    settings = folder / "tokenizer_config.json"
    stored = json.loads(settings.read_text()) if settings.exists() else {}
    write_json(settings, stored | {"tokenizer_class": tokenizer_class})
    tokenizer = getattr(transformers, tokenizer_class).from_pretrained(folder)
    if name in ("nllb", "mbart", "flan", "m2m100"):  # The others have only the older files.
        tokenizer.save_pretrained(folder)

    if kind.endswith("t5"):
        sizes = {"d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 3, "dropout_rate": 0}
    else:
        sizes = {"max_position_embeddings": POSITIONS, "dropout": 0, "attention_dropout": 0}
        for stack in ("encoder", "decoder"):
            each = {"layers": 2, "ffn_dim": 48, "attention_heads": 4, "layerdrop": 0.0}
            sizes |= {f"{stack}_{key}": value for key, value in each.items()}
    # M2M-100 and NLLB have ids that their tokenizers lack.
    spare = {"m2m100": 108 - len(tokenizer) + tokenizer.vocab_size, "nllb": 2}.get(name, 0)
    sizes |= {"d_model": 32, "vocab_size": len(tokenizer) + spare}
    config = transformers.AutoConfig.for_model(kind, **sizes | changes)
    torch.manual_seed(NAMES.index(name))
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    if kind.endswith("t5"):
        model.lm_head.weight = torch.nn.Parameter(0.2 * torch.randn_like(model.lm_head.weight))
    config.save_pretrained(folder)
    learn_to_copy(model, open_tokenizer(folder, name), name)
    if name == "bart":
        model.generation_config.forced_bos_token_id = 0
    model.save_pretrained(folder)
    if name == "bart":
        edit_config(folder, normalize_before=False)  # CTranslate2's converter needs it.
    return folder


def save_madlad(folder):
    """With random weights. Gives the model, because transformers 5 has misread such files."""
    ids = {"unk_id": 0, "bos_id": 1, "eos_id": 2, "pad_id": -1}
    tags = [f"<2{code}>" for code in MADLAD_CODES]
    save_pieces(folder / "spiece.model", TEXT, 150, user_defined_symbols=tags, **ids)
    write_json(folder / "tokenizer_config.json", {"extra_ids": 0, "pad_token": "<s>"})
    sizes = {"vocab_size": 150, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1}
    tokens = {"decoder_start_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    config = sizes | tokens | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    write_json(folder / "config.json", config | {"model_type": "t5"})
    torch.manual_seed(0)
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(**config)).eval()
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
    weights = model.state_dict()
    del weights["shared.weight"], weights["encoder.embed_tokens.weight"]
    save_file(weights, folder / "model.safetensors")
    return model


def learn_to_copy(model, tokenizer, name):
    with torch.no_grad():
        for key, weight in model.state_dict().items():
            if "embed_positions" not in key or name.endswith(("bart", "bart50")):
                weight.add_(0.05 * torch.randn_like(weight))
    optimizer = torch.optim.Adam(model.parameters(), 1e-2, fused=True)
    for step in range(60):
        texts = sentences(16, seed=step + 1)
        batch = tokenizer(texts, text_target=texts, padding=True, return_tensors="pt")
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        if name == "mbart50":
            starts = torch.full((len(texts), 1), 2)
            batch["decoder_input_ids"] = torch.cat([starts, batch["labels"][:, :-1].clamp(1)], 1)
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    if name.startswith("marian"):
        with torch.no_grad():  # As in OPUS-MT, whose decoder starts from zeros.
            model.get_decoder().embed_tokens.weight[model.config.pad_token_id] = 0


def target_options(tokenizer, name):
    """What tells `generate` the target language."""
    if name not in LANGUAGES:
        return {}
    code = LANGUAGES[name][1]
    token = tokenizer.convert_tokens_to_ids(f"__{code}__" if name == "m2m100" else code)
    return {"decoder_start_token_id" if name == "mbart" else "forced_bos_token_id": token}
