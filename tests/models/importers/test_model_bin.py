"""CTranslate2's files of every age, with today's CTranslate2 as the judge, and damaged ones."""

import random
import shutil
import struct

import ctranslate2 as theirs
import numpy as np
import pytest
from ctranslate2.specs import TransformerSpec

from lenbeam import ModelError
from lenbeam.compat import ctranslate2 as ours
from lenbeam.models.importers.ctranslate2.model_bin import read_model_bin
from lenbeam.models.importers.ctranslate2.token_model import load_converted
from lenbeam.models.storage.hub import ModelFiles
from tests.support.networks import converted
from tests.support.networks.converted import HEADS, LETTERS, SAMPLES
from tests.support.networks.converted_results import ALONE, assert_same, assert_same_scores

RELEASES = ["1.20.1", "2.24.0", "3.0.0"]
SOURCES = [list("abc"), list("hzgfedcbaabc"), ["d"]]


def assert_runs_alike(folder):
    fast, original = (
        each.Translator(str(folder), compute_type="float32") for each in (ours, theirs)
    )
    options = {"return_scores": True, "return_attention": True, "replace_unknowns": True}
    options |= ALONE | {"num_hypotheses": 2, "min_decoding_length": 9, "max_decoding_length": 12}
    assert_same(*(each.translate_batch(SOURCES, **options) for each in (fast, original)))
    pairs = [*SOURCES, []], [*SOURCES[::-1], ["z"]]
    assert_same_scores(*(each.score_batch(*pairs) for each in (fast, original)))


@pytest.mark.parametrize("release", RELEASES)
def test_what_an_earlier_release_wrote(release):
    assert_runs_alike(SAMPLES / release)


@pytest.mark.parametrize("version", [2, 3])
def test_the_layouts_before_types(tmp_path, version):
    """No release that wrote them can be installed, but CTranslate2 reads what is written here."""

    def text(string):
        return struct.pack("<H", len(string) + 1) + string.encode() + b"\0"

    spec = converted.randomise(TransformerSpec.from_config(1, 8), LETTERS, LETTERS[::-1])
    variables = read_model_bin(converted.save(spec, tmp_path) / "model.bin").variables
    parts = []
    for name, value in variables.items():
        if value.ndim:
            value = (1000 * value).astype(np.int16) if name.endswith("weight") else value
            numbers = value.ndim, *value.shape, value.itemsize, value.size
            head = struct.pack(f"<B{value.ndim}IBI", *numbers)
            parts.append(text(name.replace("embeddings_0", "embeddings")) + head + value.tobytes())
    head = struct.pack("<I", version) + text("TransformerBase") + struct.pack("<II", 2, len(parts))
    (tmp_path / "model.bin").write_bytes(head + b"".join(parts) + bytes(4 if version == 3 else 0))
    (tmp_path / "config.json").unlink()
    assert_runs_alike(tmp_path)


@pytest.mark.parametrize(
    ("settings", "quantization"),
    [
        ({}, None),
        ({"with_relative_position": True, "alignment_layer": 0, "alignment_heads": 0}, None),
        ({"with_relative_position": True, "pre_norm": False, "alignment_layer": -2}, "int8"),
    ],
)
def test_a_folder_from_another_toolkit(tmp_path, settings, quantization):
    """No position table, biases in only some layers, two vocabularies, and EOS added for us."""
    spec, target = TransformerSpec.from_config(2, HEADS, **settings), [*LETTERS, *"ABC"]
    converted.randomise(spec, LETTERS, target, shaw=bool(settings), unbiased=["attention"])
    spec.config.add_source_eos = True
    assert_runs_alike(converted.save(spec, tmp_path, quantization))


@pytest.mark.parametrize("change", [{b"\n": b"\r\n"}, {b"g\n": b"a\r\n", b"h": b"\0"}])
def test_control_characters_in_a_vocabulary(tmp_path, change):
    folder = shutil.copytree(SAMPLES / RELEASES[0], tmp_path / "model")
    for old, new in change.items():
        path = folder / "shared_vocabulary.txt"
        path.write_bytes(path.read_bytes().replace(old, new))
    found, wanted = (
        each.Translator(str(folder)).score_batch([["a"]], [["a\r", "\0", "b"]])[0].tokens
        for each in (ours, theirs)
    )
    assert found == wanted


@pytest.mark.parametrize("release", [*RELEASES, "t5"])
def test_fuzzing(tmp_path, release):
    """The bytes that are changed lie around the variables' names, and so not among the weights."""
    if release == "t5":
        spec = TransformerSpec.from_config(1, HEADS, relative_attention_bias=True, rms_norm=True)
        for layer in *spec.encoder.layer, *spec.decoder.layer:
            layer.self_attention.relative_attention_bias = np.ones((8, HEADS), np.float32)
            layer.self_attention.relative_attention_max_distance = np.int32(16)
        converted.save(converted.randomise(spec, LETTERS, LETTERS), tmp_path)
    else:
        shutil.copytree(SAMPLES / release, tmp_path, dirs_exist_ok=True)
    path, chance, outcomes = tmp_path / "model.bin", random.Random(release), set()
    whole = path.read_bytes()
    ends = [0, *(whole.find(n.encode() + b"\0") + len(n) for n in read_model_bin(path).variables)]
    for number in range(150):
        data = bytearray(whole)
        place = (chance.choice(ends) + chance.randint(-3, 14)) % len(data)
        data[place] = chance.choice([0, 1, 2, 4, 127, 128, 255, chance.randrange(256)])
        path.unlink()  # It may still be mapped.
        path.write_bytes(data if number % 10 else data[:place])
        try:
            network = load_converted(ModelFiles(tmp_path)).network
            with np.errstate(all="ignore"):
                for name, shape in network.spec.weight_shapes().items():
                    assert network.read(name).shape == shape
            outcomes.add("read")
        except ModelError as error:
            assert str(tmp_path) in str(error)
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
