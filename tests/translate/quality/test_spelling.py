"""Words with a letter that the vocabulary lacks."""

import pytest

from lenbeam.translate.quality.spelling import spell


@pytest.mark.parametrize(
    ("written", "wanted"),
    [("<unk>l ist gut", "Öl ist gut"), ("<unk>ra", None), ("Erd<unk>l", None), ("<unk> l", None)],
)
def test_only_a_known_word_is_spelt(written, wanted):
    assert spell(written, {"<unk>l": "Öl"}) == wanted
