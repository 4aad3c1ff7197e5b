"""`memory=` through the Translator: what the model sees, and how the parts are joined."""

import pytest

from lenbeam import Flag, Translator
from lenbeam.backends.native.backend import NativeBackend
from tests.support.files.memories import write_tsv

ENTRIES = [
    ("The house is small.", "Das Häuschen ist winzig."),
    ("Sit down. Be still.", "Setz dich und sei still."),
    ("Press <b>Save</b> in {app}.", "In {app} auf <b>Sichern</b> drücken."),
    ("Install pip first.", "Zuerst pip einrichten."),
    ("Tom & Jerry", "Tom <&> Jerry"),
    ("{n, plural, one {# cat} other {# cats}}", "{n, plural, one {# Katze} other {# Katzen}}"),
]


@pytest.fixture
def memory(tmp_path):
    return write_tsv(tmp_path / "memory.tsv", *ENTRIES)


@pytest.mark.parametrize(
    ("format", "text", "wanted", "rest"),
    [
        ("text", "The house is small.", "Das Häuschen ist winzig.", None),
        ("text", "- The house is small!  ", "- Das Häuschen ist winzig!  ", None),
        (
            "text",
            "Hi. Ho. The house is small. Ha.",
            "HI. HO. Das Häuschen ist winzig. HA.",
            "Hi. Ho.\nHa.",
        ),
        (
            "text",
            "Hi\n\nHo\nSit down. Be still.\nHa",
            "HI\n\nHO\nSetz dich und sei still.\nHA",
            "Hi\n\nHo\nHa",
        ),
        ("text", "Sit down.", "SIT DOWN.", "Sit down."),
        (
            "text",
            "{k, plural, one {# cat} other {# cats}}",
            "{k, plural, one {# Katze} other {# Katzen}}",
            None,
        ),
        ("markdown", "Press [Save](a) in {it}.", "In {it} auf [Sichern](a) drücken.", None),
        ("markdown", "# *Install `pip` first*", "# *Zuerst `pip` einrichten*", None),
        ("markdown", "> *Hi.* The house\n> is small.", "> *HI.* Das Häuschen ist winzig.", "Hi."),
        ("html", "<p>Tom &amp; Jerry<p>Hi", "<p>Tom &lt;&amp;&gt; Jerry<p>HI", "Hi"),
    ],
)
def test_the_model_sees_only_the_rest(translator, memory, seen, format, text, wanted, rest):
    (translation,) = translator.translate([text], memory=memory, format=format)
    assert translation.text == wanted
    assert seen == ([rest] if rest else [])
    assert translation.from_memory == (rest is None)
    assert not translation.flags


def test_no_request_reaches_the_back_end(translator, memory, monkeypatch):
    monkeypatch.setattr(NativeBackend, "submit", None)
    texts, wanted = zip(*ENTRIES, strict=True)
    for translations in (
        translator.translate(texts, memory=str(memory)),
        translator.stream(texts, memory=[memory]),
        translator.submit(texts, memory=memory).result(),
    ):
        assert tuple(each.text for each in translations) == wanted
    with pytest.raises(TypeError):
        translator.translate(["The dog"], memory=memory)


def test_the_rest_is_translated_as_it_is_alone(translator, memory):
    options = {"n_best": 2, "max_length": 8}
    (alone,) = translator.translate(["The dog is big."], **options)
    (both,) = translator.translate(
        ["The house is small. The dog is big."], memory=memory, **options
    )
    assert alone.alternatives
    for whole, part in zip([both, *both.alternatives], [alone, *alone.alternatives], strict=True):
        assert whole.text == f"Das Häuschen ist winzig. {part.text}"
        assert (whole.score, whole.flags) == (part.score, part.flags)


def test_only_the_models_words_are_aligned(translator, memory, seen):
    text = "Hi. The house is small. Ho ha."
    (translation,) = translator.translate([text], memory=memory, alignment=True)
    words = [(text[slice(*a)], translation.text[slice(*b)]) for a, b in translation.alignment]
    assert words == [("Hi", "HI"), ("Ho", "HO"), ("ha", "HA")]


def test_a_budget_comes_before_a_match(translator, memory, seen):
    texts = ["The house is small."] * 2 + ["The house is small. Hi ho."] * 2
    fits, too_long, both, over = translator.translate(
        texts, memory=memory, max_chars=[24, 23, 31, 30]
    )
    assert fits.from_memory and too_long.text == "THE HOUSE IS SMALL."
    assert both.text == over.text == "Das Häuschen ist winzig. HI HO."
    assert (both.flags, over.flags) == (set(), {Flag.BUDGET_MISSED})


def test_without_text_handling_only_a_whole_string_matches(tiny_t5, memory, seen):
    texts = ["The house is small.", "Hi. The house is small."]
    whole, part = Translator(tiny_t5, target="de").translate(texts, memory=memory, split=False)
    assert whole.from_memory and part.text == "HI. THE HOUSE IS SMALL."
