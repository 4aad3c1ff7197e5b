"""This checkout beside another one, such as the last release's, on the standard workload."""

import sys

import pytest
import sacrebleu

from bench.contenders import MODEL, Contender
from lenbeam._util import cache


def package_file():
    return sys.modules["lenbeam"].__file__


@pytest.mark.parametrize("preset", ["exact", "fast"])
def test_against_a_release(request, race, workload, tmp_path, monkeypatch, preset):
    if not (folder := request.config.getoption("--release")):
        pytest.skip("give --release, a checkout whose engine is built")
    (tmp_path / "lenbeam").symlink_to(folder.resolve() / "lenbeam")  # Without its own bench/.
    with monkeypatch.context() as patch:
        patch.setenv(cache.FOLDER_VARIABLE, str(tmp_path / "cache"))
        patch.syspath_prepend(tmp_path)
        release = Contender("lenbeam", MODEL, precision="int8", preset=preset)
    assert release.call(package_file).startswith(str(tmp_path))
    ours = Contender("lenbeam", MODEL, precision="int8", preset=preset)
    for name, texts in race({"release": release, "this": ours}, workload[0]).items():
        print(f"{name}: BLEU {sacrebleu.corpus_bleu(texts, [workload[1]]).score:.2f}")
