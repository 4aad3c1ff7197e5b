"""The T5 importer and the reference against transformers, and the engine on the real t5-small."""

import shutil

import pytest
import torch
from transformers import AutoTokenizer, T5ForConditionalGeneration
from transformers.models.t5.modeling_t5 import T5Attention

from lenbeam import ModelError, Translator
from lenbeam.models.importers import t5
from lenbeam.models.loading import load_checkpoint
from lenbeam.nn.transformer import Transformer
from tests.support.networks import models
from tests.support.networks.models import SENTENCES

T5_SMALL = "google-t5/t5-small"
PREFIX = "translate English to German: "


@torch.inference_mode()
def assert_same_logits(model, source, target):
    checkpoint = load_checkpoint(model)
    ours = Transformer.load(checkpoint.spec, checkpoint.read)
    theirs = T5ForConditionalGeneration.from_pretrained(model, dtype=torch.float32).eval()
    wanted = theirs(input_ids=source, decoder_input_ids=target).logits
    # A few hundred roundings of the largest value.
    tolerance = 2e-5 * wanted.abs().max().item()
    state = ours.encode(source)
    torch.testing.assert_close(ours.decode(state, target)[0], wanted, atol=tolerance, rtol=0)
    for position in range(min(target.shape[1], 20)):
        logits, state = ours.step(state, target[:, position])
        torch.testing.assert_close(logits, wanted[:, position], atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False},
        {"feed_forward_proj": "gated-silu", "num_decoder_layers": 1, "num_heads": 5},
        {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 20},
    ],
)
def test_tiny_logits_equal_those_of_transformers(tmp_path, changes):
    source, target = torch.randint(120, (2, 1, 150), generator=torch.Generator().manual_seed(0))
    assert_same_logits(models.save_tiny_t5(tmp_path, **changes), source, target)


@pytest.mark.parametrize("both_ways", [True, False])
@pytest.mark.parametrize(("buckets", "reach"), [(32, 128), (8, 20), (64, 256), (32, 100)])
def test_distance_buckets_equal_those_of_transformers(buckets, reach, both_ways):
    offsets = torch.arange(-3 * reach, 3 * reach)
    wanted = T5Attention._relative_position_bucket(offsets, both_ways, buckets, reach)
    table = t5.distance_buckets(buckets, reach, both_ways)
    assert table[offsets.clamp(-reach, reach) + reach].tolist() == wanted.tolist()


def test_bfloat16_weights_load(tiny_t5, tmp_path):
    shutil.copytree(tiny_t5, tmp_path, dirs_exist_ok=True)
    T5ForConditionalGeneration.from_pretrained(tiny_t5).bfloat16().save_pretrained(tmp_path)
    assert_same_logits(tmp_path, torch.tensor([[5, 6, 1]]), torch.tensor([[0, 9, 8]]))


def truncate(path):
    path.write_bytes(path.read_bytes()[:-100])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: truncate(f / "model.safetensors"), "model.safetensors is truncated"),
        (lambda f: (f / "model.safetensors").unlink(), "has no model.safetensors"),
        (lambda f: truncate(f / "config.json"), "config.json cannot be read"),
        (lambda f: truncate(f / "tokenizer.json"), "tokenizer.json is not a usable tokenizer"),
        (lambda f: (f / "tokenizer.json").unlink(), "has no tokenizer"),
        (lambda f: models.edit_config(f, model_type="gpt2"), "unsupported model type 'gpt2'"),
        (lambda f: models.edit_config(f, dense_act_fn="mish"), "unsupported dense_act_fn 'mish'"),
        (lambda f: models.edit_config(f, d_model="wide"), "unsupported d_model 'wide'"),
        (lambda f: models.edit_config(f, d_ff=41), r"has the shape \(40, 24\)"),
        (lambda f: models.edit_config(f, num_layers=3), "lacks the weight encoder.block.2"),
        (shutil.rmtree, "there is no model folder"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(tiny_t5, tmp_path, damage, message):
    damage(folder := shutil.copytree(tiny_t5, tmp_path / "model"))
    with pytest.raises(ModelError, match=message):
        Translator(folder, target="de")


@pytest.fixture(scope="module")
def reference():
    return Translator(T5_SMALL, target="de", backend="reference", precision="float32")


@pytest.mark.slow
def test_t5_small_logits_equal_those_of_transformers():
    tokenizer = AutoTokenizer.from_pretrained(T5_SMALL)
    source, target = (
        tokenizer(text, return_tensors="pt").input_ids
        for text in (PREFIX + SENTENCES[1], "<pad> Unser Zug fährt um halb acht.")
    )
    assert_same_logits(T5_SMALL, source, target)


@pytest.mark.slow
def test_t5_small_greedy_output_equals_that_of_transformers(reference):
    texts = [*SENTENCES, "Austria exports oil."]
    tokenizer = AutoTokenizer.from_pretrained(T5_SMALL)
    inputs = tokenizer([PREFIX + text for text in texts], padding=True, return_tensors="pt")
    model = T5ForConditionalGeneration.from_pretrained(T5_SMALL)
    outputs = model.generate(**inputs, num_beams=1, max_new_tokens=100).tolist()
    wanted = [tokenizer.decode(tokens[1 : tokens.index(models.EOS)]) for tokens in outputs]
    found = reference.translate(texts, beam=1, length="none", allow_unknown=True, split=False)
    assert [each.text for each in found] == wanted
    assert "<unk>" in wanted[-1]


@pytest.mark.slow
def test_t5_small_on_the_engine(reference):
    # The engine goes first. It finds the heads that align words much sooner, and caches them.
    exact = Translator(T5_SMALL, target="de", precision="float32").translate(SENTENCES[:3])
    wanted = reference.translate(SENTENCES[:3])
    assert [(t.text, t.predicted_length) for t in exact] == [
        (t.text, t.predicted_length) for t in wanted
    ]
    assert [t.score for t in exact] == pytest.approx([t.score for t in wanted], abs=1e-4)
    (first,) = Translator(T5_SMALL, target="de").translate(SENTENCES[:1])
    assert first.text == "Das Haus ist klein."
    # The shipped predictor: the translation has 6 tokens.
    assert first.predicted_length in range(5, 9)


def test_the_shipped_predictor_serves_its_own_pair_only():
    (french,) = Translator(T5_SMALL, target="fr").translate(SENTENCES[:1])
    assert (french.text, french.predicted_length) == ("La maison est petite.", None)
