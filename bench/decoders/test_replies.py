"""How many replies the checks catch, and how many translations they take for one.

replies.tsv has what SmolLM2-360M wrote, greedily, for instructions, questions and plain sentences.
It is model-labelled: a reply obeys, answers, refuses or has a preface. Copies and garbled
translations are left out. The thresholds were set on its tuning half, and on newstest2013.
"""

import csv
from pathlib import Path

import pytest

from bench.decoders.shapes import SMOL
from bench.support.metrics import percent
from bench.support.tables import table
from lenbeam import Flag, Translator, driver
from lenbeam.backends import Answer, Hypothesis
from lenbeam.backends.requests import ScoreRequest
from lenbeam.driver.decoding import ask
from lenbeam.options import Input
from lenbeam.text.segments import whole
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.quality.checks import Expectation
from lenbeam.translate.search.decoding import is_unfaithful
from lenbeam.translate.sentence import Sentence
from lenbeam.translator import plan_for

PREFACES = ["The English version is: ", "In English, this means: ", "Translated text: "]


@pytest.fixture(params=["heads", "no heads"])
def translator(request, monkeypatch):
    if request.param == "no heads":
        monkeypatch.setattr(Pipeline, "heads", None)
    return Translator(SMOL.format("360M"))


def held_out(label):
    with Path(__file__).with_name("replies.tsv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [row[2:] for row in rows if row[:2] == ["held-out", label]]


def judge(translator, source_language, target_language, source, output):
    """Checks the output as if a search had given it.

    Returns whether it is flagged by its form, is looked at again, and is flagged in the end.
    """
    plan = plan_for(translator, source=source_language, target=target_language)
    sentence = Sentence(plan.route().last, whole(source).segments[0])
    search = sentence.request()
    backend = plan.pipeline().backend

    def check(*_):
        target = sentence.codec.target(output)
        score = ScoreRequest(search.source, search.start, target, attends=True, heads=search.heads)
        (scored,) = yield from ask(backend, [score])
        total = sum(scored.log_probabilities)
        answer = Answer([Hypothesis(target[:-1], total, total, False, scored.attention)])
        expected = Expectation.of(None, sentence.size())
        (draft,) = sentence.drafts(answer, expected, with_coverage=True)
        is_flagged = Flag.UNFAITHFUL in draft.flags and (yield from is_unfaithful(sentence, draft))
        return draft.is_reply, bool(draft.doubted) and not draft.is_reply, is_flagged

    (verdicts,) = driver.run(check, [Input(source)], [backend])
    return verdicts


def test_replies_are_caught(figures, translator, german_news, quick):
    news = [("de", "en", *pair) for pair in zip(*german_news, strict=True) if len(pair[0]) < 160]
    with_commas = [case for case in news if "," in case[2]]
    groups = {
        "Replies": held_out("reply"),
        "Prefaces put before news with a comma": [
            (*case[:3], PREFACES[index % len(PREFACES)] + case[3])
            for index, case in enumerate(with_commas[:24])
        ],
        "Its translations": held_out("translation"),
        "People's translations of news": news,
    }
    rows, flagged = [], []
    for name, cases in groups.items():
        verdicts = [judge(translator, *case) for case in cases[: 2 if quick else None]]
        rows.append([name, len(verdicts), *map(sum, zip(*verdicts, strict=True))])
        flagged.append(percent(is_flagged for _, _, is_flagged in verdicts))
    print()
    table(["", "Outputs", "Flagged by form", "Looked at again", "Flagged in all"], rows)
    replies, prefaces, own, peoples = flagged
    figures.at_least("Replies flagged, %", replies, 70)
    figures.at_least("Prefaces flagged, %", prefaces, 70)
    figures.at_most("Its translations flagged, %", own, 10)
    figures.at_most("People's translations flagged, %", peoples, 10)
