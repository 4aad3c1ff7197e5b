"""detect_language, and source="auto"."""

import pytest

from lenbeam import (
    OptionError,
    SentenceError,
    Translator,
    detect_language,
    detect_source,
    translate_file,
)
from lenbeam.opening.pool import ModelPool
from tests.support.serving import FRENCH, GERMAN, HOUSE, save_students

ENGLISH = "I read the book yesterday, and it was very good."


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return save_students(tmp_path_factory.mktemp("models"), "de-en", "fr-en", "en-it")


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (HOUSE, "en"),
        (GERMAN.upper(), "deu_Latn"),
        (
            '<a class="the big red button" href="https://example.org/the/way">Wo bist du?</a>',
            "deu_Latn",
        ),
        ("Jeg vet ikke hva han heter, men han bor her.", "nb"),
        ("这个问题很难回答。", "zh"),
        ("這個問題很難回答。", "zh_hant"),
    ],
)
def test_detect_language(text, wanted):
    found = detect_language(text, codes := ["zh_hant", "zh", "deu_Latn", "en", "nb", "tlh"])
    assert found[0][0] == wanted
    assert sorted(dict(found)) == sorted(codes) and dict(found)["tlh"] == 0
    assert sum(dict(found).values()) == pytest.approx(1)


def test_what_has_no_language():
    assert detect_language("12:30 <br>", ["de", "en"]) == [("en", 0), ("de", 0)]
    for arguments in (HOUSE, "en"), (None, ["en"]), (HOUSE, None):
        with pytest.raises(OptionError):
            detect_language(*arguments)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["en", "it"])
def test_each_string_takes_its_own_languages_model(models, target, monkeypatch):
    texts = [FRENCH, "Hotel", "12", GERMAN, ENGLISH]
    translator = Translator(models, source="auto", target=target)
    wanted = [
        text if source in (None, target) else translator.translate([text], source=source)[0].text
        for text, source in zip(texts, ["fr", "fr", None, "de", "en"], strict=True)
    ]
    # The tiny models are all alike, so their texts cannot tell which one was asked.
    asked, find = [], ModelPool.pipelines
    monkeypatch.setattr(ModelPool, "pipelines", lambda *a: asked.append(a[1]) or find(*a))
    for found in translator.translate(texts), translator.stream(texts), translator.submit(texts):
        results = found.result(60) if hasattr(found, "result") else list(found)
        assert [each.text for each in results] == wanted
        assert [each.source_language for each in results] == ["fr", "fr", None, "de", "en"]
    assert asked == ["fr", "de", "en"][: 2 + (target == "it")] * 3


def test_what_auto_refuses(models):
    translator = Translator(models)
    with pytest.raises(OptionError, match="needs a target"):
        translator.translate([GERMAN], source="auto")
    with pytest.raises(OptionError, match="only into en, it"):
        translator.translate([GERMAN], source="auto", target="ja")
    with pytest.raises(SentenceError, match="index 1"):
        translator.translate([GERMAN, None], source="auto", target="en")


def test_the_command(lenbeam, models, tmp_path):
    def translate(source, *arguments, **options):
        task = "--model", models, "--from", source, "--to", "en"
        done = lenbeam("translate", *task, *arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    line = f"{GERMAN}\n".encode()
    assert translate("auto", stdin=line) == translate("de", stdin=line) != line
    (tmp_path / "a.srt").write_text(f"1\n00:00:01,000 --> 00:00:03,000\n{FRENCH}\n")
    translate("auto", "-i", tmp_path / "a.srt", "-o", tmp_path / "b.srt")
    assert (tmp_path / "b.srt").read_bytes() == translate("fr", "-i", tmp_path / "a.srt")


def test_a_format_is_told_the_detected_language(models, tmp_path):
    (page := tmp_path / "a.html").write_text(f'<p lang="de">{GERMAN}</p>')
    translate_file(Translator(models, source="auto", target="en"), page, tmp_path / "b.html")
    assert (tmp_path / "b.html").read_text().startswith('<p lang="en">')


def test_a_stopped_job_starts_again_with_another_glossary(models, tmp_path):
    source, glossary = tmp_path / "a.txt", tmp_path / "terms.tsv"
    source.write_text(f"{GERMAN}\n" * 3)
    translator = Translator(models, source="auto", target="en")

    def stop(done, total):
        if done == 2:
            raise InterruptedError

    def run(target, progress=None):
        glossary.write_text(f"Buch\t{target}\n")
        translate_file(translator, source, tmp_path / "b.txt", glossary=glossary, progress=progress)

    with pytest.raises(InterruptedError):
        run("tree", stop)
    run("sapling")
    assert (tmp_path / "b.txt").read_text().count("sapling") == 3


def test_detect_source_takes_a_text_for_the_target_only_when_it_is_sure():
    assert detect_source(GERMAN, ["fr", "de"], "en")[0] == "de"
    assert detect_source(ENGLISH, ["fr", "de"], "en")[0] == "en"
    assert detect_source("Hotel", ["de"], "en")[0] == "de"
    assert detect_source("這個問題很難回答。", ["zh-Hant"], "zh")[0] == "zh-Hant"
    assert detect_source("12:30", ["de"], "en") == (None, 0)


def test_a_translation_says_which_language_it_was_read_as(models):
    def read_as(translator, **options):
        (best,) = translator.translate([GERMAN], n_best=2, max_length=6, **options)
        assert best.alternatives
        (language,) = {each.source_language for each in (best, *best.alternatives)}
        return language

    assert read_as(Translator(models / "de-en")) == "de"
    assert read_as(Translator(models, source="de-CH", target="en")) == "de-CH"
    assert read_as(Translator(models, source="auto", target="it")) == "de"
    assert read_as(Translator(models, source="auto", target="it"), source="fr") == "fr"
