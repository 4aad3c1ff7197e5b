"""Published models, each beside its own engine, from English to German. `make real-models` runs it.

It downloads about 4 GB. With --stand-ins or --quick it downloads nothing, and tries itself on tiny
models. Either way, too little agreement fails it.
"""

import json
import urllib.request
from functools import partial
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from bench.contenders import with_argos
from bench.support import data
from bench.support.metrics import bleu, percent, texts_of
from lenbeam import Flag, Translator
from lenbeam._util import machine
from lenbeam.benchmark.timing import timed
from lenbeam.models.catalogue import install
from lenbeam.models.importers.marian.files import find_marian
from tests.support.marian import engines, firefox
from tests.support.mock_catalogue import STUDENT, MockCatalogue
from tests.support.networks import argos, decoders, families, toy

HUB = {"marian": "Helsinki-NLP/opus-mt-en-de", "nllb": "facebook/nllb-200-distilled-600M"}
DECODER_ONLY = "NiuTrans/LMT-60-0.6B"
ITS_PROMPT = "Translate the following text from English into German.\nEnglish: {}\nGerman: "
ARGOS_INDEX = "https://raw.githubusercontent.com/argosopentech/argospm-index/main/index.json"
BATCH = 16
# Greedy search is the same in every engine, so any disagreement comes from the model's arithmetic.
GREEDY = {"beam": 1, "split": False, "length": "none"}


@pytest.fixture(scope="module")
def mock(request, quick):
    if not (quick or request.config.getoption("--stand-ins")):
        yield None
        return
    with MockCatalogue() as server:
        yield server


@pytest.fixture
def news(request, mock):
    option = request.config.getoption
    return None if mock else data.news(option("--data"), 2014, option("--every"))


def timed_when_warm(translate, lines):
    translate(lines[:2])
    return timed(translate, lines)


def agrees(ours, theirs):
    """Where a model loops, the other engine's cap may be higher."""
    theirs = theirs.strip()
    return theirs.startswith(ours.text) if Flag.LENGTH_CAP in ours.flags else theirs == ours.text


def compare(figures, model, text, engine, theirs, *, is_exact=True, **options):
    """`theirs` gives the translations of some lines, and the seconds that they took.

    If it `is_exact`, it computes in float32, and lenbeam must write its text.
    """
    lines, references = text
    wanted, their_seconds = theirs(lines)
    their_bleu = bleu(wanted, references)
    print(f"\n{len(lines)} lines, {machine.usable_cores()} cores")
    print(f"  {engine}: BLEU {their_bleu:.2f}, {their_seconds:.2f} s")
    for precision in "float32", "int8":
        with Translator(model, source="en", target="de", precision=precision) as translator:
            translate = partial(translator.translate, **GREEDY, **options)
            found, seconds = timed_when_warm(translate, lines)
        our_bleu = bleu(texts_of(found), references)
        agreement = percent(map(agrees, found, wanted))
        print(
            f"  lenbeam, {precision}: BLEU {our_bleu:.2f}, "
            f"{their_seconds / seconds:.2f} times as fast, the same text on {agreement:.1f}%"
        )
        if is_exact and precision == "float32":
            figures.at_least(f"Lines with the text of {engine}, %", agreement, 97, goal=99)
        # On 301 lines, rounding alone moves BLEU by up to a point.
        figures.at_most(
            f"BLEU lost in {precision} against {engine}", their_bleu - our_bleu, 1.5, goal=0.5
        )
    assert not figures.regressions()


def test_a_firefox_student(figures, marian_tools, mock, news, tmp_path, monkeypatch):
    monkeypatch.setenv(install.FOLDER_VARIABLE, str(tmp_path / "models"))
    if mock:  # With no shortlist, which fxtranslate would fill up past so small a vocabulary.
        for path in *STUDENT.parent.glob("*.bin"), STUDENT / "vocab.spm":
            (tmp_path / path.name).write_bytes(path.read_bytes())
        mock.add("en", "de", tmp_path)
        monkeypatch.setenv(install.ADDRESS_VARIABLE, mock.address)
    files = find_marian(install.Catalogue().locate(("en", "de")))

    vocabularies = files.source, files.target
    firefox.dequantize(files.weights, tmp_path / "float32.npz")

    def by_marian(lines):
        options = ["--shortlist", files.shortlist] if files.shortlist else []
        found, seconds = timed(
            engines.decode, tmp_path / "float32.npz", vocabularies, lines, 1, *options
        )
        return [text for text, _ in found], seconds

    def by_fxtranslate(lines):
        return engines.fxtranslate(files.weights, vocabularies, lines, files.shortlist)

    text = news or toy.pairs(50, seed=1)
    compare(figures, None, text, "Marian, a line at a time", by_marian, preset="fast")
    # It rounds its activations to int8, which changes a word in many lines. But it reads the file
    # with code of its own, so its BLEU shows whether ours reads it rightly.
    compare(figures, None, text, "fxtranslate", by_fxtranslate, is_exact=False, preset="fast")


@pytest.mark.parametrize("family", HUB)
def test_a_model_from_the_hub(figures, mock, news, tmp_path, family):
    name = families.save(tmp_path, family) if mock else HUB[family]
    languages = {"src_lang": "eng_Latn", "tgt_lang": "deu_Latn"} if family == "nllb" else {}
    tokenizer = AutoTokenizer.from_pretrained(name, **languages)
    network = AutoModelForSeq2SeqLM.from_pretrained(name).eval()
    forced = tokenizer.convert_tokens_to_ids("deu_Latn") if languages else None
    prefix = ">>deu<< " if ">>deu<<" in tokenizer.get_vocab() else ""
    torch.set_num_threads(machine.usable_cores())

    def theirs(lines):
        found, ordered = {}, sorted(lines, key=len)
        for first in range(0, len(lines), BATCH):
            part = ordered[first : first + BATCH]
            inputs = tokenizer([prefix + x for x in part], padding=True, return_tensors="pt")
            cap = min(3 * inputs.input_ids.shape[1] + 10, network.config.max_position_embeddings)
            banned = [tokenizer.unk_token_id, tokenizer.pad_token_id]
            outputs = network.generate(
                **inputs,
                num_beams=1,
                max_new_tokens=cap,
                forced_eos_token_id=None,
                forced_bos_token_id=forced,
                suppress_tokens=banned,
            )
            found.update(
                zip(part, tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True)
            )
        return [found[line] for line in lines]

    text = news or [families.sentences(50)] * 2
    compare(
        figures,
        name,
        text,
        "transformers, float32",
        partial(timed_when_warm, theirs),
    )


def test_a_decoder_only_model(figures, mock, news, tmp_path):
    name = decoders.save(tmp_path / "LMT-60", "qwen3") if mock else DECODER_ONLY
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    specials = {token for token, added in tokenizer.added_tokens_decoder.items() if added.special}
    ends = torch.tensor(network.generation_config.eos_token_id).flatten().tolist()
    cap = 12 if mock else 256
    # Its own config asks for sampling.
    search = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0, "max_new_tokens": cap}
    search["suppress_tokens"] = sorted(specials - set(ends))
    torch.set_num_threads(machine.usable_cores())

    def theirs(lines):
        found = []
        for first in range(0, len(lines), BATCH):
            turns = [
                [{"role": "user", "content": ITS_PROMPT.format(line)}]
                for line in lines[first : first + BATCH]
            ]
            inputs = tokenizer.apply_chat_template(
                turns, add_generation_prompt=True, padding=True, return_tensors="pt"
            )
            written = network.generate(**inputs, **search)[:, inputs["input_ids"].shape[1] :]
            found += tokenizer.batch_decode(written, skip_special_tokens=True)
        return [" ".join(text.strip().splitlines()) for text in found]

    text = news or [families.sentences(50)] * 2
    by_transformers = partial(timed_when_warm, theirs)
    compare(figures, name, text, "transformers, float32", by_transformers, max_length=cap)


def test_an_argos_package(figures, mock, news, tmp_path):
    address, options, limits = ARGOS_INDEX, {}, {}
    if mock:  # Its weights are random, so it never ends a sentence.
        mock.files["package"] = argos.save_package(tmp_path / "given").read_bytes()
        links = [mock.index["baseUrl"] + "/package"]
        entry = {"from_code": "en", "to_code": "de", "links": links}
        mock.files["argos.json"], address = (
            json.dumps([entry]).encode(),
            mock.index["baseUrl"] + "/argos.json",
        )
        options, limits = {"max_length": 12}, {"max_decoding_length": 12, "min_decoding_length": 0}
        limits |= {"suppress_sequences": [["<blank>"]]}
    with urllib.request.urlopen(address, timeout=30) as response:
        (entry,) = (
            x for x in json.load(response) if (x["from_code"], x["to_code"]) == ("en", "de")
        )
    package = Path(urllib.request.urlretrieve(entry["links"][0], tmp_path / "en_de.argosmodel")[0])
    theirs = with_argos.load(package, precision="float32", beam=1, disable_unk=True, **limits)
    text = news or [argos.TEXT] * 2
    compare(
        figures,
        package,
        text,
        "CTranslate2, float32",
        partial(timed_when_warm, theirs),
        **options,
    )
