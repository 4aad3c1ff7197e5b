"""A plan never changes, and costs nothing until a call carries it out."""

from dataclasses import replace

import pytest

from lenbeam import ModelError, OptionError, Translator, translate_file
from lenbeam.opening.arguments import TranslatorArguments
from lenbeam.opening.models import Models
from lenbeam.options import Input
from lenbeam.translate.call import Call
from lenbeam.translate.settings import Settings
from lenbeam.translator import plan_for
from tests.support.serving import FRENCH, GERMAN, save_students


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_students(tmp_path_factory.mktemp("models"), "de-en", "fr-en", "en-it")


def test_a_plan_loads_no_model(tmp_path):
    (tmp_path / "config.json").write_text("damaged")
    plan = Models(TranslatorArguments(model=tmp_path, source="en")).plan(target="de", beam=2)
    assert (plan.source, plan.target, plan.options.beam) == ("en", "de", 2)
    with pytest.raises(ModelError, match=r"config\.json"):
        Call(plan)


def test_a_plan_for_another_target_has_its_own_route(folder):
    english = plan_for(Translator(folder, source="de"), target="en")
    assert Call(english).languages() == ("de", "en")
    italian = replace(english, options=replace(english.options, target="it"))
    assert Call(italian).languages() == ("de", "it")
    assert english.route().is_direct and not italian.route().is_direct
    assert italian.route().first.pipeline is english.pipeline()


def test_calls_of_one_plan_share_nothing_that_they_detect(folder):
    plan = plan_for(Translator(folder, source="auto", target="en"))
    for text, language in (GERMAN, "de"), (FRENCH, "fr"):
        call = Call(plan)
        assert call.routes == []
        checked = [call.check(0, Input(each)) for each in (text, "Hotel")]
        assert [each.input.source for each in checked] == [language] * 2
        assert call.routes == [plan.route(language)]


@pytest.mark.parametrize("source", ["de", "auto"])
def test_a_file_job_works_out_its_route_once(folder, tmp_path, monkeypatch, source):
    resolve, resolved = Settings.resolve, []
    monkeypatch.setattr(Settings, "resolve", lambda *given: resolved.append(0) or resolve(*given))
    page = tmp_path / "a.html"
    page.write_text(f"<p>{GERMAN}</p>")
    translator = Translator(folder, source=source, target="en")
    translate_file(translator, page, tmp_path / "b.html", max_length=4)
    assert len(resolved) == 1


def test_calls_with_the_same_plain_options_share_their_plan(tiny_t5, tmp_path, monkeypatch):
    resolved, resolve = [], Settings.resolve
    monkeypatch.setattr(Settings, "resolve", lambda *given: resolved.append(0) or resolve(*given))
    translator, options = Translator(tiny_t5, target="de"), {"beam": 1, "max_length": 4}
    first = translator.translate(["A house"], **options)
    assert translator.submit(["A house"], **options).result(60) == first
    assert list(translator.stream(["A house"], **options)) == first
    assert len(resolved) == 1
    with pytest.raises(OptionError, match="beam"):
        translator.translate(["A house"], beam=True, max_length=4)

    glossary = tmp_path / "terms.tsv"
    for term in "Haus", "Heim":
        glossary.write_text(f"house\t{term}\n")
        translator.translate([], glossary=str(glossary), **options)
    assert len(resolved) == 3
