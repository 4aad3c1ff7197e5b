"""Each decoder-only family against transformers' own class."""

import json
import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM, Gemma3Config, Gemma3ForConditionalGeneration

from lenbeam import ModelError, Translator
from lenbeam._util import machine
from lenbeam.backends.native.backend import NativeBackend
from lenbeam.backends.requests import ScoreRequest
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.storage import tensors
from lenbeam.nn.architectures import load_model
from tests.support.networks import decoders, models
from tests.support.networks.decoders import CONFIGS, END, OTHER_END

TOKENS = torch.randint(6, decoders.VOCABULARY, (1, 60), generator=torch.Generator().manual_seed(0))


@torch.inference_mode()
def assert_same_scores(folder, original):
    checkpoint = load_checkpoint(folder)
    source, target = TOKENS[0, :20].tolist(), TOKENS[0, 20:].tolist()
    wanted = original(TOKENS).logits[0, 19:-1].log_softmax(dim=1)[range(40), target].tolist()
    reference = models.log_probabilities(load_model(checkpoint), source, target)
    assert reference.tolist() == pytest.approx(wanted, abs=1e-4)
    engine = NativeBackend(checkpoint, "float32", 1)
    (answer,) = engine.submit([ScoreRequest(source, 0, target)]).wait()
    assert answer.log_probabilities == pytest.approx(wanted, abs=1e-4)


@pytest.fixture
def copy_of(decoder, tmp_path):
    return lambda family: shutil.copytree(decoder(family), tmp_path / "model")


@pytest.mark.parametrize("family", CONFIGS)
def test_a_family_has_the_scores_of_transformers(decoder, family, monkeypatch):
    monkeypatch.setattr(tensors, "RUN_VALUES", 1000)  # So that the vocabulary comes in many runs.
    assert_same_scores(decoder(family), decoders.make_model(family))


@pytest.mark.parametrize("family", ["llama", "qwen2", "gemma3_text", "hunyuan_v1_dense"])
def test_a_config_of_transformers_4(copy_of, family):
    folder = copy_of(family)
    config = json.loads((folder / "config.json").read_text())
    rotary = config.pop("rope_parameters")
    config.pop("layer_types", None)
    if family != "gemma3_text":
        rotary["type"] = rotary.pop("rope_type")
        config |= {"rope_theta": rotary.pop("rope_theta"), "rope_scaling": rotary}
    own = {key: value for key, value in CONFIGS[family].items() if key != "rope_parameters"}
    config |= own | {"transformers_version": "4.50.0"}
    (folder / "config.json").write_text(json.dumps(config))
    assert_same_scores(folder, decoders.make_model(family))


def test_mistral_with_no_window_in_shards_of_bfloat16(tmp_path):
    original = decoders.make_model("mistral", sliding_window=None).bfloat16()
    original.save_pretrained(tmp_path, max_shard_size="30KB")
    decoders.save_tokenizer(tmp_path)
    assert load_checkpoint(tmp_path).spec.window_layers == ()
    assert_same_scores(tmp_path, AutoModelForCausalLM.from_pretrained(tmp_path, dtype="float32"))


def test_gemma_with_a_tower_for_images(tmp_path):
    tower = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    tower |= {"num_attention_heads": 1, "image_size": 8, "patch_size": 4}
    text = decoders.make_config("gemma3_text")
    config = Gemma3Config(text_config=text, vision_config=tower, mm_tokens_per_image=4)
    original = decoders.randomize(Gemma3ForConditionalGeneration(config))
    original.save_pretrained(tmp_path)
    decoders.save_tokenizer(tmp_path)
    assert_same_scores(tmp_path, original)


def test_the_ends_are_those_of_both_configs_and_the_tokenizer(copy_of):
    folder = copy_of("llama")
    models.edit_config(folder, eos_token_id=7)
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [OTHER_END]}))
    spec = load_checkpoint(folder).spec
    assert (spec.eos, spec.other_ends) == (OTHER_END, (7, END))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "qwen3_moe"}, "mixture of experts"),
        ({"model_type": "mixtral", "num_local_experts": 8}, "mixture of experts"),
        ({"model_type": "gemma2"}, "'gemma2'.*decoder-only types llama"),
        ({"quantization_config": {"quant_method": "fp8"}}, "quantised already"),
        ({"quantization": {"bits": 4}}, "quantised already"),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 4}}, "rope_type 'yarn'"),
        ({"rope_parameters": {"type": "dynamic", "factor": 2}}, "rope_type 'dynamic'"),
        ({"rope_scaling": "long"}, "rope_scaling 'long'"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"final_logit_softcapping": 30}, "final_logit_softcapping"),
        ({"num_key_value_heads": 3}, "does not divide"),
        ({"eos_token_id": [1, "2"]}, "eos_token_id"),
        ({"hidden_size": 1 << 20, "intermediate_size": 1 << 20}, r"needs 6,\d+\.\d GB of memory"),
    ],
)
def test_it_is_refused_by_name_before_any_weight_is_asked_for(copy_of, changes, cause):
    folder = copy_of("qwen3")
    (folder / "model.safetensors").unlink()
    models.edit_config(folder, **changes)
    with pytest.raises(ModelError, match=cause):
        load_checkpoint(folder)


def test_a_gguf_file_its_folder_and_its_name_on_the_hub_are_refused(tmp_path):
    (tmp_path / "model-Q4_0.gguf").write_bytes(b"GGUF")
    for model in tmp_path, tmp_path / "model-Q4_0.gguf", "tencent/Hy-MT2-1.8B-GGUF":
        with pytest.raises(ModelError, match="GGUF format"):
            load_checkpoint(model)


def test_a_config_with_too_few_layers_is_refused(copy_of):
    models.edit_config(folder := copy_of("llama"), num_hidden_layers=1)
    with pytest.raises(ModelError, match="only 1 layers"):
        load_checkpoint(folder)


def test_float32_needs_four_times_the_memory(decoder, monkeypatch):
    folder = decoder("llama")
    monkeypatch.setattr(machine, "usable_memory", lambda: 50_000)
    Translator(folder)
    with pytest.raises(ModelError, match="of memory in float32"):
        Translator(folder, precision="float32")


def test_a_cgroup_limits_the_memory(tmp_path):
    for name, text in [
        ("proc/self/cgroup", "0::/pod/app"),
        ("sys/fs/cgroup/pod/app/memory.max", "max"),
        ("sys/fs/cgroup/pod/memory.max", "1000000"),
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine.usable_memory(tmp_path) == 1_000_000
