"""Each family's importer, tokenizer and language tags against transformers."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, T5Tokenizer

from lenbeam import ModelError, OptionError, SentenceError, Translator
from lenbeam.languages import matching
from lenbeam.length.spec import HeadSpec
from lenbeam.models.checkpoint import Task
from lenbeam.models.importers.bart_text import M2M_100_CODES, MBART_50_CODES
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.predictor import Facts, Predictor, fingerprint
from lenbeam.nn.transformer import Transformer
from lenbeam.tokenizers.tokenizer import LEAST_BATCH
from tests.support.networks import families, models
from tests.support.networks.families import LANGUAGES, NAMES, NLLB_CODES
from tests.support.pieces import save_pieces

SOURCES = families.sentences(6)
ROMANCE = ["es", "es_AR", "es_ES", "es_MX", "pt", "pt_BR", "pt_PT", "pt_br"]
FIREFOX = ["en", "he", "nb", "nn", "no", "pt", "sr", "zh-Hans", "zh-Hant"]
SHORT = {"max_length": 60, "split": False}


def task(name):
    return {"source": "en", "target": "de"} if name in LANGUAGES or "marian" in name else {}


def for_transformers(name, texts):
    return [f">>deu<< {text}" if name == "marian" else text for text in texts]


def translate(folder, name, **options):
    return Translator(folder, precision="float32", **task(name) | options).translate(
        SOURCES, **SHORT
    )


@pytest.mark.parametrize("name", NAMES)
def test_ids_equal_those_of_transformers(family, name):
    checkpoint, theirs = load_checkpoint(family(name)), families.open_tokenizer(family(name), name)
    codec = checkpoint.codec(checkpoint.task_for(*task(name).values() or (None, None), None))
    for text in [*filter(None, map(str.strip, families.TEXT)), *families.GERMAN, "5 € für 東京"]:
        assert codec.source(text) == theirs(for_transformers(name, [text])).input_ids[0]
        labels = theirs(text_target=text).input_ids
        assert codec.target(text) == (labels[:-1] if name == "mbart" else labels)
    assert codec.decode(codec.target(models.SENTENCES[0])[:-1]) == models.SENTENCES[0]
    batch = families.sentences(LEAST_BATCH)
    assert codec.sources(batch) == list(map(codec.source, batch))


@pytest.mark.parametrize("name", NAMES)
@torch.inference_mode()
def test_logits_equal_those_of_transformers(family, name):
    checkpoint = load_checkpoint(family(name))
    ours = Transformer.load(checkpoint.spec, checkpoint.read)
    generator = torch.Generator().manual_seed(0)
    source, target = torch.randint(3, 90, (2, 1, families.POSITIONS), generator=generator)
    wanted = AutoModelForSeq2SeqLM.from_pretrained(family(name))(source, decoder_input_ids=target)
    found = ours.decode(ours.encode(source), target)[0]
    torch.testing.assert_close(found, wanted.logits, atol=2e-5 * found.abs().max().item(), rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_every_back_end_gives_the_text_of_transformers(family, name):
    tokenizer = families.open_tokenizer(family(name), name)
    outputs = AutoModelForSeq2SeqLM.from_pretrained(family(name)).generate(
        **tokenizer(for_transformers(name, SOURCES), padding=True, return_tensors="pt"),
        **families.target_options(tokenizer, name),
        num_beams=4,
        early_stopping=True,
        max_new_tokens=60,
        forced_eos_token_id=None,
        suppress_tokens=[tokenizer.pad_token_id, tokenizer.unk_token_id],
        return_dict_in_generate=True,
        output_scores=True,
    )
    wanted = tokenizer.batch_decode(outputs.sequences, skip_special_tokens=True)
    assert len(set(map(len, wanted))) > 1
    for backend in ("native", "torch", "reference"):
        found = translate(family(name), name, backend=backend)
        assert [each.text for each in found] == [text.strip() for text in wanted]
        assert [each.score for each in found] == pytest.approx(outputs.sequences_scores, abs=1e-5)


@pytest.mark.parametrize("kind", ["sharded", "bin", "old bin", "sharded bin", "no prefix"])
def test_each_way_to_store_weights(family, tmp_path, kind):
    folder = shutil.copytree(family("marian"), tmp_path / "model")
    model = AutoModelForSeq2SeqLM.from_pretrained(family("marian"))
    (folder / "model.safetensors").unlink()
    weights = model.state_dict()
    if kind == "sharded":
        model.save_pretrained(folder, max_shard_size="40KB")
        assert len(list(folder.glob("*.safetensors"))) > 2
    elif kind == "sharded bin":
        places = {name: f"part-{index % 2}.bin" for index, name in enumerate(weights)}
        families.write_json(folder / "pytorch_model.bin.index.json", {"weight_map": places})
        for part in set(places.values()):
            torch.save({k: v for k, v in weights.items() if places[k] == part}, folder / part)
    else:
        if kind == "no prefix":
            weights = {name.removeprefix("model."): value for name, value in weights.items()}
        path = folder / "pytorch_model.bin"
        torch.save(weights, path, _use_new_zipfile_serialization=kind != "old bin")
    assert translate(folder, "marian") == translate(family("marian"), "marian")


@pytest.fixture
def pickled(family, tmp_path):
    folder = shutil.copytree(family("marian"), tmp_path / "model")
    weights = AutoModelForSeq2SeqLM.from_pretrained(family("marian")).state_dict()
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    return folder


@pytest.mark.slow
def test_a_bin_file_needs_no_torch(pickled, family):
    code = "import sys; sys.modules['torch'] = None; import lenbeam.cli; lenbeam.cli.main()"
    command = [sys.executable, "-c", code, "translate", "--model", pickled, "--to", "de"]
    done = subprocess.run(command, input="The house.", text=True, capture_output=True)
    (wanted,) = Translator(family("marian"), target="de").translate(["The house."])
    assert done.stdout == f"{wanted.text}\n", done.stderr


def with_another_head(original, folder, **config):
    def add(weights):
        shape = load_checkpoint(original).spec.weight_shapes()["embedding.weight"]
        weights["lm_head.weight"] = np.random.default_rng(0).standard_normal(shape, np.float32)

    models.edit_weights(shutil.copytree(original, folder), add)
    models.edit_config(folder, **config)
    return folder


@pytest.mark.parametrize("name", ["marian", "marian-separate", "m2m100"])
def test_a_stale_output_matrix_is_ignored(family, tmp_path, name):
    folder = with_another_head(family(name), tmp_path / "model", transformers_version="4.18.0.dev0")
    assert translate(folder, name) == translate(family(name), name)


def test_an_output_matrix_that_was_in_use_is_kept(family, tmp_path):
    old = {"transformers_version": "4.18.0", "tie_word_embeddings": False}
    untied = translate(with_another_head(family("marian"), tmp_path / "a", **old), "marian")
    assert untied != translate(family("marian"), "marian")
    with pytest.warns(UserWarning, match="output matrix of its own, lm_head.weight, although"):
        assert translate(with_another_head(family("marian"), tmp_path / "b"), "marian") == untied


@pytest.mark.parametrize(
    ("name", "config", "tied"),
    [
        ("flan", {}, False),
        ("flan", {"transformers_version": None}, False),
        ("flan", {"tie_word_embeddings": False, "transformers_version": "4.23.1"}, False),
        ("mt5", {"tie_word_embeddings": None, "transformers_version": "4.10.0"}, False),
        ("t5", {"scale_decoder_outputs": None, "transformers_version": "4.23.1"}, True),
    ],
)
def test_when_a_t5_config_is_believed_about_tying(family, tiny_t5, tmp_path, name, config, tied):
    folder = with_another_head(tiny_t5 if name == "t5" else family(name), tmp_path / "m", **config)
    assert load_checkpoint(folder).spec.tied_output == tied


@torch.inference_mode()
@pytest.mark.parametrize("tokenizer_file", ["spiece.model", "tokenizer.json"])
def test_madlad(tmp_path, tokenizer_file):
    model = families.save_madlad(tmp_path)
    tokenizer = T5Tokenizer.from_pretrained(tmp_path)
    if tokenizer_file == "tokenizer.json":
        tokenizer.save_pretrained(tmp_path)
    translator = Translator(tmp_path, precision="float32")
    assert [pair[1] for pair in translator.pairs] == ["de", "en", "fr", "fr_CA", "zh", "zh_Hant"]
    for target, tag in {"de": "<2de>", "zh-TW": "<2zh_Hant>", "fr-CA": "<2fr_CA>"}.items():
        batch = tokenizer(f"{tag} {SOURCES[0]}", text_target=SOURCES[1], return_tensors="pt")
        assert tag in batch.tokens()
        wanted = -model(**batch).loss.item() * batch.labels.numel()
        (found,) = translator.score(SOURCES[:1], SOURCES[1:2], source="es", target=target)
        assert found.log_probability == pytest.approx(wanted, rel=1e-5)


@pytest.fixture
def multi_source(family, tmp_path):
    folder = shutil.copytree(family("marian-separate"), tmp_path / "model")
    settings = {"source_lang": "roa", "target_lang": "de", "separate_vocabs": True}
    families.write_json(folder / "tokenizer_config.json", settings)
    return folder


def test_the_callers_source_language_splits_the_sentences(multi_source, family):
    def sentences(translator, **options):
        texts = ["La Sra. House is small."]
        (found,) = translator.translate(texts, max_length=9, attention=True, **options)
        return len(found.attention)

    translator = Translator(multi_source)
    assert [sentences(translator, source=code) for code in (None, "es", "spa")] == [2, 1, 1]
    assert sentences(Translator(family("flan"), prefix="to German: ", source="es")) == 1


def test_a_predictor_that_names_no_source_serves_every_source(multi_source, tmp_path):
    checkpoint, head = load_checkpoint(multi_source), HeadSpec("additive", 1.1)
    weights = models.random_weights(head.weight_shapes(checkpoint.spec.width))

    def predicts(fitted, asked):
        facts = Facts(head, 1, "", fingerprint(checkpoint), Task(fitted, "de", ""))
        Predictor(facts, weights).write(path := tmp_path / "predictor")
        translator = Translator(multi_source, source=asked, predictor=path)
        return translator.translate(SOURCES[:1], max_length=9)[0].predicted_length is not None

    assert predicts(None, "es") and predicts("es", "es-MX") and predicts("es", None)
    with pytest.raises(ModelError, match="fitted for es to de, not for fr to de"):
        predicts("es", "fr")


@pytest.mark.parametrize(
    ("code", "known", "wanted"),
    [
        ("de", NLLB_CODES, "deu_Latn"),
        ("DE-ch", NLLB_CODES, "deu_Latn"),
        ("zh", NLLB_CODES, "zho_Hans"),
        ("zh-TW", NLLB_CODES, "zho_Hant"),
        ("ar", NLLB_CODES, "arb_Arab"),
        ("fa", NLLB_CODES, "pes_Arab"),
        ("no", NLLB_CODES, "nob_Latn"),
        ("az", NLLB_CODES, "azj_Latn"),
        ("sr-Latn", NLLB_CODES, None),
        ("pt-BR", MBART_50_CODES.split(), "pt_XX"),
        ("nb", M2M_100_CODES["m2m100"].split(), "no"),
        ("zh", ["cmn", "cmn_Hans", "cmn_Hant", "yue"], "cmn_Hans"),
        ("zh-Hans", ["cmn", "cmn_Hans", "cmn_Hant", "yue"], "cmn_Hans"),
        ("zh-CN", ["cmn", "cmn_Hans", "cmn_Hant", "yue"], "cmn_Hans"),
        ("zh_TW", ["cmn", "cmn_Hans", "cmn_Hant", "yue"], "cmn_Hant"),
        ("zh-Hant", ["zh", "zh_cn", "zh_tw", "zht"], "zht"),
        ("zh-Hans", MBART_50_CODES.split(), "zh_CN"),
        ("zh-TW", MBART_50_CODES.split(), None),
        ("zh-TW", M2M_100_CODES["m2m100"].split(), None),
        ("zh-Hant", M2M_100_CODES["m2m100"].split(), None),
        ("zh-Hans", M2M_100_CODES["m2m100"].split(), "zh"),
        ("ko-KR", NLLB_CODES, "kor_Hang"),
        ("ja-JP", NLLB_CODES, "jpn_Jpan"),
        ("pt-BR", ["pob", "por"], "pob"),
        ("pt_BR", ["pob", "por"], "pob"),
        ("pt-PT", ["pob", "por"], "por"),
        ("pt", ["pob", "por"], "por"),
        ("pt-BR", ROMANCE, "pt_BR"),
        ("pt-PT", ROMANCE, "pt_PT"),
        ("pt-AO", ROMANCE, "pt"),
        ("por", ROMANCE, "pt"),
        ("es-MX", ROMANCE, "es_MX"),
        ("es-419", ROMANCE, "es"),
        ("zh", FIREFOX, "zh-Hans"),
        ("zh_CN", FIREFOX, "zh-Hans"),
        ("zh-TW", FIREFOX, "zh-Hant"),
        ("zh-HK", FIREFOX, "zh-Hant"),
        ("zh-Hant", ["zh", "zh_hant"], "zh_hant"),
        ("zh-TW", ["zh-Hans"], None),
        ("no", ["nb", "nn"], "nb"),
        ("nb-NO", FIREFOX, "nb"),
        ("nor", FIREFOX, "no"),
        ("nno", FIREFOX, "nn"),
        ("nn", ["nb", "no"], None),
        ("iw", FIREFOX, "he"),
        ("he-IL", FIREFOX, "he"),
        ("pt-BR", FIREFOX, "pt"),
        ("sr-RS", FIREFOX, "sr"),
        ("German", NLLB_CODES, None),
        ("", NLLB_CODES, None),
    ],
)
def test_ordinary_language_codes(code, known, wanted):
    assert matching(code, known) == ([wanted] if wanted else [])


@pytest.mark.parametrize("code", ["zh-TW", "zh-Hant"])
def test_a_model_with_one_chinese_reads_both_scripts_and_writes_one(family, code):
    checkpoint = load_checkpoint(family("m2m100"))
    assert checkpoint.task_for(code, "de", None).source == "zh"
    opus = replace(checkpoint, tags=None, tasks=(Task("zho", "eng", ""),))
    assert opus.task_for(code, "en", None).source == "zho"
    with pytest.raises(OptionError, match=f"lacks the language '{code}'"):
        checkpoint.task_for("de", code, None)


def test_each_language_of_m2m_100_finds_its_own_in_nllb():
    codes = M2M_100_CODES["m2m100"].split()
    # NLLB lacks Breton and Frisian.
    assert [code for code in codes if len(matching(code, NLLB_CODES)) != 1] == ["br", "fy"]


@pytest.mark.parametrize(
    ("name", "languages", "message"),
    [
        ("nllb", {"source": "en"}, "needs a target language: it has ace_Arab, .* more"),
        ("mbart50", {"source": "en", "target": "tlh"}, "lacks the language 'tlh'"),
        ("marian", {}, "needs a target language: it translates en to deu, en to nld"),
        ("marian-separate", {"target": "fr"}, "does not translate to 'fr'"),
        ("marian", {"source": "fr", "target": "de"}, "does not translate from 'fr'"),
    ],
)
def test_languages_that_do_not_suit(family, name, languages, message):
    with pytest.raises(OptionError, match=message):
        Translator(family(name), **languages).translate(["A house."])


def test_a_missing_source_language_is_said_aloud(family):
    with pytest.warns(UserWarning, match="no source language, so it reads eng_Latn"):
        found = translate(family("nllb"), "nllb", source=None)
    assert (
        found == translate(family("nllb"), "nllb") != translate(family("nllb"), "nllb", source="fr")
    )


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("marian", lambda f: (f / "source.spm").unlink(), "has no tokenizer: no source.spm"),
        ("marian", lambda f: (f / "vocab.json").write_text("[]"), "vocab.json cannot be read"),
        ("bart", lambda f: (f / "merges.txt").unlink(), "has no tokenizer: no merges.txt"),
        ("bart", lambda f: models.edit_config(f, is_encoder_decoder=False), "only half"),
        ("bart", lambda f: models.edit_config(f, decoder_ffn_dim=8), "unsupported decoder_ffn_dim"),
        ("nllb", lambda f: models.edit_config(f, activation_function="mish"), "'mish'"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(family, tmp_path, name, damage, message):
    damage(folder := shutil.copytree(family(name), tmp_path / "model"))
    with pytest.raises(ModelError, match=message):
        Translator(folder, **task(name))


def test_a_vocabulary_of_another_language_than_the_sources_is_refused(family, tmp_path):
    folder = shutil.copytree(family("marian"), tmp_path / "model")
    save_pieces(folder / "source.spm", ["집이 작습니다", "기차가 곧 떠납니다"], 30)
    with pytest.raises(ModelError, match=r"vocab\.json has only \d+% of the pieces of source\.spm"):
        load_checkpoint(folder)


def test_a_source_past_the_position_table_is_refused(family):
    with pytest.raises(SentenceError, match="at most 64 tokens"):
        Translator(family("bart")).translate(["house " * 70], split=False)


@pytest.mark.parametrize("backend", ["native", "torch"])
def test_a_summariser_has_its_own_generation_config(family, tmp_path, backend):
    folder = shutil.copytree(family("bart"), tmp_path / "model")
    model, tokenizer = (
        AutoModelForSeq2SeqLM.from_pretrained(folder),
        families.open_tokenizer(folder, "bart"),
    )
    search_defaults = {
        "min_length": 20,
        "max_length": 50,
        "no_repeat_ngram_size": 2,
        "length_penalty": 2.0,
    }
    model.generation_config.update(
        num_beams=4, early_stopping=True, forced_eos_token_id=None, **search_defaults
    )
    model.generation_config.save_pretrained(folder)
    outputs = model.generate(**tokenizer(SOURCES, padding=True, return_tensors="pt"))
    found = Translator(folder, precision="float32", backend=backend).translate(SOURCES)
    wanted = tokenizer.batch_decode(outputs, skip_special_tokens=True)
    assert [each.text for each in found] == [text.strip() for text in wanted]


@pytest.mark.parametrize(("name", "tag"), [("marian", ">>fry<<"), ("m2m100", "__eo__")])
def test_tokens_that_fine_tuning_added(family, tmp_path, name, tag):
    folder = shutil.copytree(family(name), tmp_path / "model")
    theirs = families.open_tokenizer(folder, name)
    theirs.add_tokens(["Kubernetes", tag])
    theirs.save_pretrained(folder)
    tokenizer, text = load_checkpoint(folder).tokenizer, "the Kubernetes house"
    assert tokenizer.encode(f"{tag} {text}") == theirs.encode(
        f"{tag} {text}", add_special_tokens=False
    )
    if name == "marian":
        assert tokenizer.decode(tokenizer.encode(text)) == text
        assert load_checkpoint(folder).task_for(None, "fy", None).prefix == f"{tag} "
