"""The reader of pytorch_model.bin, on files that torch.save wrote."""

import os
import pickle
import random
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
import torch

from lenbeam import ModelError
from lenbeam.models.storage.tensors import PickledTensors

both_layouts = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "old"])


def save(content, path, zipped, **options):
    torch.save(content, path, _use_new_zipfile_serialization=zipped, **options)
    return path


def assorted():
    generator = torch.Generator().manual_seed(0)
    base, marked, other = (torch.randn(6, 5, generator=generator) for _ in range(3))
    noted = torch.nn.Parameter(other)
    marked.note = noted.note = True  # As transformers marks the weights that it has loaded.
    found = OrderedDict(
        base=base,
        again=base.detach(),
        rows=base[2:5],
        corner=base[1::2, 3:],
        transposed=base.T,
        repeated=base[1].expand(3, 5),
        single=base[5, 4],
        empty=base[:0],
        half=base.half()[1:].T,
        brain=base.bfloat16()[:, 1::2],
        double=base.double(),
        parameter=torch.nn.Parameter(2 * base),
        marked=marked,
        noted=noted,
    )
    found._metadata = OrderedDict({"": {"version": 1}})
    return found


@both_layouts
@pytest.mark.parametrize("protocol", [2, 4])
def test_every_kind_of_tensor_is_read_as_it_was_saved(tmp_path, zipped, protocol):
    weights = assorted()
    extras = {"ids": torch.arange(3), "step": 7, "names": ["a"]}
    path = save(weights | extras, tmp_path / "a.bin", zipped, pickle_protocol=protocol)
    tensors = PickledTensors([path])
    for name, wanted in weights.items():
        found = tensors.read(name, tuple(wanted.shape))
        np.testing.assert_array_equal(found, wanted.detach().float().numpy(), strict=True)
        assert found.flags.c_contiguous and found.flags.writeable
    assert [tensors.find(name) for name in ("again", "rows", "step")] == ["base", "rows", None]
    with pytest.raises(ModelError, match="ids has the unsupported type int64"):
        tensors.read("ids", (3,))


def test_shards_number_their_storages_alike_and_share_none(tmp_path):
    paths = [save({f"w{n}": torch.full((2,), n / 2)}, tmp_path / f"{n}", True) for n in (1, 2)]
    tensors = PickledTensors(paths)
    save({"w2": torch.zeros(9)}, tmp_path / "new", False).replace(paths[1])
    assert tensors.find("w2") == "w2"
    assert tensors.read("w2", (2,)).tolist() == [1, 1]


@both_layouts
def test_anything_but_tensors_is_refused_and_never_run(tmp_path, zipped):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for content, cause in [
        ({"w": Trap()}, "it names 'posix.mkdir'"),
        ({"w": np.zeros(2)}, "it names 'numpy"),
        (torch.nn.Linear(2, 2), "it names 'torch.nn.modules.linear.Linear'"),
        ({"w": torch.eye(2).to_sparse()}, "it names 'torch._utils._rebuild_sparse_tensor'"),
        ({"w": torch.ones(2)._neg_view()}, "it builds something unknown"),
        ([torch.ones(2)], "it is not a dictionary of tensors"),
    ]:
        with pytest.raises(ModelError, match=f"a.bin holds something besides weights: {cause}"):
            PickledTensors([save(content, tmp_path / "a.bin", zipped)])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "torch.save did not write it"),
        (pickle.dumps({"w": 1}), "torch.save did not write it"),
        (b"\x80\x02Nr\xff\xff\xff\xff.", "torch.save did not write it"),  # A memo of 64 GB.
        (b"\x80\x02})" + b"\x85" * 9999 + b"Ns.", "a name that is not text"),  # A deep key.
    ],
    ids=range(5),
)
def test_a_foreign_file_is_refused(tmp_path, content, cause):
    (tmp_path / "a.bin").write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        PickledTensors([tmp_path / "a.bin"])


def test_a_tensor_cannot_reach_into_the_next_storage(tmp_path):
    path = save({"a": torch.zeros(77), "b": torch.ones(9)}, tmp_path / "a.bin", False)
    path.write_bytes(path.read_bytes().replace(b"KM\x85", b"KN\x85"))  # The shape: 77 to 78.
    with pytest.raises(ModelError, match="a tensor passes the end of its storage"):
        PickledTensors([path])


def test_a_zip_that_was_packed_again_is_refused(tmp_path):
    with (
        zipfile.ZipFile(save(assorted(), tmp_path / "a.bin", True)) as saved,
        zipfile.ZipFile(tmp_path / "b.bin", "w", zipfile.ZIP_DEFLATED) as packed,
    ):
        for name in saved.namelist():
            packed.writestr(name, saved.read(name))
    with pytest.raises(ModelError, match="it has no uncompressed"):
        PickledTensors([tmp_path / "b.bin"])


@both_layouts
def test_damage_is_harmless_or_gets_one_message(tmp_path, zipped):
    weights, chance, refused = assorted(), random.Random(0), 0
    whole = (path := save(weights, tmp_path / "a.bin", zipped)).read_bytes()
    for size in range(0, len(whole), 53):
        path.write_bytes(whole[:size])
        with pytest.raises(ModelError, match=r"a\.bin is truncated"):
            PickledTensors([path])
    for _ in range(rounds := 300):
        damaged = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(len(whole))] = chance.choice([0, 255, chance.randrange(256)])
        path.write_bytes(damaged)
        try:
            tensors = PickledTensors([path])
            with np.errstate(all="ignore"):
                for name, tensor in weights.items():
                    tensors.read(name, tuple(tensor.shape))
        except ModelError as error:
            assert str(path) in str(error)
            refused += 1
    assert 0 < refused < rounds
