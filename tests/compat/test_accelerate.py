"""`lenbeam.accelerate` against the original `generate`."""

import copy
import inspect
import pickle
import random

import pytest
import torch
from torch.nn.utils import prune
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, GenerationConfig, GPT2Config

import lenbeam
from lenbeam import ModelError, OptionError, SentenceError
from lenbeam.length.spec import HeadSpec
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.predictor import Facts, Predictor, fingerprint
from tests.support.networks import families, models
from tests.support.networks.generating import SCORED, batch, random_options
from tests.support.requests import assert_frequencies

pytestmark = pytest.mark.filterwarnings("error:lenbeam does not support")
BEAM = {"num_beams": 3, "max_new_tokens": 20}


def load(folder):
    return AutoModelForSeq2SeqLM.from_pretrained(folder)


@pytest.fixture
def trio(family):
    """An original, an accelerated model, and inputs."""
    folder = family("marian")
    return load(folder), lenbeam.accelerate(load(folder)), batch(folder, "marian")


@pytest.mark.slow
@pytest.mark.parametrize("name", families.NAMES)
def test_random_options_give_the_same_ids_and_scores(family, name):
    original, fast = load(family(name)), lenbeam.accelerate(load(family(name)))
    inputs, lengths = batch(family(name), name), set()
    plain = original.generate(**inputs, max_new_tokens=9)[:, 2:].flatten().tolist()
    special = {0, original.config.eos_token_id, original.config.pad_token_id}
    common = sorted({*plain, 10, 11} - special)
    chance = random.Random(name)
    for _ in range(12):
        options = random_options(chance, common, 4)
        wanted, found = (model.generate(**inputs, **options) for model in (original, fast))
        assert isinstance(found, type(wanted))
        assert found.sequences.tolist() == wanted.sequences.tolist(), options
        if options["num_beams"] > 1:
            torch.testing.assert_close(
                found.sequences_scores, wanted.sequences_scores, atol=1e-5, rtol=1e-5
            )
        lengths |= {sum(token not in special for token in row) for row in wanted.sequences.tolist()}
    assert len(lengths) > 5


@pytest.mark.parametrize("name", ["flan", "nllb"])
def test_padding_on_the_left(family, name):
    inputs = batch(family(name), name, padding_side="left")
    wanted = load(family(name)).generate(**inputs, **BEAM)
    assert torch.equal(lenbeam.accelerate(load(family(name))).generate(**inputs, **BEAM), wanted)


def test_m2m_100_gives_a_generated_pad_token_no_position(family):
    inputs, options = batch(family("nllb"), "nllb"), BEAM | SCORED | {"forced_bos_token_id": 1}
    wanted = load(family("nllb")).generate(**inputs, **options)
    found = lenbeam.accelerate(load(family("nllb"))).generate(**inputs, **options)
    torch.testing.assert_close(found.sequences_scores, wanted.sequences_scores)


def test_each_way_to_call_it(trio):
    original, fast, inputs = trio
    assert inspect.signature(fast.generate) == inspect.signature(original.generate)
    for model in (original, fast):
        model.generation_config.update(num_beams=2, max_length=7, bad_words_ids=[[5]])
    for args, kwargs in [
        ([inputs.input_ids], {}),
        ([], {"inputs": inputs.input_ids[:1], "use_cache": False, "streamer": None}),
        (
            [inputs.input_ids, GenerationConfig(num_beams=4)],
            {"attention_mask": inputs.attention_mask},
        ),
    ]:
        found, wanted = fast.generate(*args, **kwargs), original.generate(*args, **kwargs)
        assert found.dtype == wanted.dtype
        assert torch.equal(found, wanted)


def test_the_default_length_warns_as_in_the_original(trio):
    original, fast, inputs = trio
    with pytest.warns(UserWarning, match="max_length"):
        wanted = original.generate(**inputs, min_length=20)
    with pytest.warns(UserWarning, match="max_length of 21"):
        assert torch.equal(fast.generate(**inputs, min_length=20), wanted)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"do_sample": True},
        {"encoder_no_repeat_ngram_size": 2},
        {"sequence_bias": [[[5], 9.0]]},
        {"eos_token_id": [0, 7]},
        {"prefix_allowed_tokens_fn": lambda *_: [0, 5, 6, 7, 8, 9, 10]},
        {"output_hidden_states": True},
    ],
)
def test_anything_else_goes_to_the_original_with_one_warning(trio, options):
    original, fast, inputs = trio

    def run(model):
        torch.manual_seed(0)
        return model.generate(**inputs, **BEAM, **options)

    with pytest.warns(UserWarning, match=f"lenbeam does not support {next(iter(options))}"):
        assert torch.equal(run(fast), run(original))
    run(fast)


def test_hooks_training_and_left_padding_go_to_the_original(trio, family):
    original, fast, inputs = trio
    with pytest.warns(UserWarning, match="pads on the left"):
        left = batch(family("marian"), "marian", padding_side="left")
        assert torch.equal(fast.generate(**left, **BEAM), original.generate(**left, **BEAM))
    with pytest.warns(UserWarning, match="training mode"):
        fast.train().generate(**inputs, **BEAM)
    fast.eval().lm_head.register_forward_hook(lambda *_: None)
    with pytest.warns(UserWarning, match="hook .* in lm_head"):
        fast.generate(**inputs, **BEAM)


def test_the_scores_of_each_step_come_from_the_original_when_they_are_read(trio):
    original, fast, inputs = trio
    wanted, found = (model.generate(**inputs, **BEAM, **SCORED) for model in (original, fast))
    assert "sequences_scores=tensor" in repr(found)
    assert torch.equal(pickle.loads(pickle.dumps(found)).sequences, wanted.sequences)
    with pytest.warns(UserWarning, match="the output's field scores"):
        assert torch.equal(torch.stack(found["scores"]), torch.stack(wanted.scores))
    assert torch.equal(found.beam_indices, wanted.beam_indices)


def test_changed_weights_are_packed_again_and_a_copy_has_its_own(trio):
    original, fast, inputs = trio
    before, twin = fast.generate(**inputs, **BEAM), copy.deepcopy(fast)
    for model in (original, fast):
        with torch.no_grad():
            model.final_logits_bias[0, 9] += 30
    changed = fast.generate(**inputs, **BEAM)
    assert changed.tolist() == original.generate(**inputs, **BEAM).tolist() != before.tolist()
    for model in (original, fast):
        model.final_logits_bias.data = model.final_logits_bias.roll(1)
    assert (
        fast.generate(**inputs, **BEAM).tolist()
        == original.generate(**inputs, **BEAM).tolist()
        != changed.tolist()
    )
    assert torch.equal(twin.generate(**inputs, **BEAM), before)


def test_int8_is_near_and_not_equal(trio):
    original, fast, inputs = trio
    lenbeam.accelerate(fast, precision="int8")
    wanted, found = (
        m.generate(**inputs, **BEAM, **SCORED).sequences_scores for m in (original, fast)
    )
    assert 1e-5 < (wanted - found).abs().max() < 0.2


@pytest.mark.slow
def test_a_predictor_gives_the_search_of_the_translator(family, tmp_path):
    folder, head = family("flan"), HeadSpec("additive", 1.0)
    checkpoint = load_checkpoint(folder)
    facts = Facts(head, 7, "", fingerprint(checkpoint), checkpoint.task_for(None, None, None))
    Predictor(facts, models.random_weights(head.weight_shapes(32))).write(path := tmp_path / "p")
    fast = lenbeam.accelerate(load(folder), predictor=path)
    found = fast.generate(**batch(folder, "flan"), num_beams=4, max_new_tokens=40, **SCORED)
    translator = lenbeam.Translator(folder, precision="float32", predictor=path)
    wanted = translator.translate(families.sentences(4), max_length=40, split=False)
    assert found.sequences_scores.tolist() == pytest.approx([each.score for each in wanted])
    with pytest.raises(ModelError, match="has other weights"):
        lenbeam.accelerate(load(family("mt5")), predictor=path)


def test_bad_input(trio):
    _, fast, inputs = trio
    with pytest.raises(SentenceError, match=r"index 1.*the id 9999, outside the vocabulary"):
        fast.generate(torch.tensor([[5, 0], [9999, 0]]), **BEAM)
    with pytest.raises(SentenceError, match="has 65 tokens, and the model has 64 positions"):
        fast.generate(torch.full((1, 65), 5), **BEAM)
    with pytest.raises(OptionError, match="9999 in bad_words_ids"):
        fast.generate(**inputs, **BEAM, bad_words_ids=[[9999]])
    with pytest.raises(OptionError, match="precision"):
        lenbeam.accelerate(fast, precision="int4")
    with pytest.raises(ModelError, match="not str"):
        lenbeam.accelerate("google-t5/t5-small")
    with pytest.raises(ModelError, match=r"'gpt2'.*encoder-decoder"):
        lenbeam.accelerate(AutoModelForCausalLM.from_config(GPT2Config(n_layer=1, n_embd=12)))


def test_a_subclass_or_a_changed_layer_goes_to_the_original(trio, family):
    original, fast, inputs = trio

    class Brief(type(original)):
        def generate(self, **options):
            return super().generate(**options | {"max_new_tokens": 2})

    with pytest.warns(UserWarning, match="added code in the model"):
        assert (
            lenbeam.accelerate(Brief.from_pretrained(family("marian"))).generate(**inputs).shape[1]
            == 3
        )
    prune.l1_unstructured(fast.model.encoder.layers[0].fc1, "weight", 0.5)
    with pytest.warns(UserWarning, match="layers.0.fc1"):
        lenbeam.accelerate(fast).generate(**inputs, **BEAM)


def test_samples_have_the_originals_distribution_and_follow_the_seed(trio):
    original, fast, inputs = trio
    one = {name: tensor[:1] for name, tensor in inputs.items()}
    options = {"do_sample": True, "num_beams": 1, "temperature": 4.0, "top_k": 9, "top_p": 0.9}
    options |= {"forced_eos_token_id": None, "max_new_tokens": 1}
    shares = original.generate(**one, **options, **SCORED).scores[0][0].softmax(0).numpy()
    assert (shares > 0).sum() > 2
    assert_frequencies(
        fast.generate(**one, **options, num_return_sequences=2000)[:, 1].numpy(), shares
    )

    def draw(inputs):
        torch.manual_seed(1)
        return fast.generate(
            **inputs, **options | {"max_new_tokens": 5, "min_new_tokens": 5}, num_return_sequences=3
        )

    assert torch.equal(draw(inputs)[:3], draw(one))
    twice = draw({name: tensor.repeat(2, 1) for name, tensor in one.items()})
    assert not torch.equal(twice[:3], twice[3:])
    with pytest.warns(UserWarning, match="min_p"):
        fast.generate(**one, **options, min_p=0.1)
