"""The runners-up pass the same checks as the best translation."""

import pytest

from lenbeam import Flag, Translator


@pytest.fixture(scope="module")
def translator():
    return Translator("google-t5/t5-small", target="de", threads=1)


@pytest.mark.parametrize("options", [{}, {"max_chars": 99}, {"format": "html"}])
def test_one_that_lacks_a_word_of_the_best_is_flagged_and_comes_last(translator, options):
    (best,) = translator.translate(["Do not open the door."], n_best=4, **options)
    *sound, last = best.alternatives
    assert (last.text, last.flags) == ("Öffnen Sie die Tür.", {Flag.UNFAITHFUL})
    assert sound and not any(each.flags for each in (best, *sound))

    (shorter,) = translator.translate(["Do not open the door."], n_best=2, **options)
    assert (shorter.text, shorter.alternatives) == (best.text, (sound[0],))


def test_equal_texts_come_once(translator):
    def texts(**options):
        (best,) = translator.translate(["Hello"], target="fr", n_best=4, **options)
        return [each.text for each in (best, *best.alternatives)]

    assert len(set(texts())) == len(texts()) == 3  # Two hypotheses differ in a final full stop.
    assert len(texts(split=False)) == 4
