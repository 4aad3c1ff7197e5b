"""What each repair mends, what it spoils, and its time. `make repairs` runs it.

Each development set is translated with every repair, and then without each one in turn. The
answers of the engine are recorded in build/repairs, so that a request is computed only once.
build/repairs also gets every line that a repair changed, to be judged by a reader.
"""

import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pytest
import sacrebleu

from bench.support import trained_student
from bench.support.development_sets import development_sets
from bench.support.recording import Recording
from bench.support.tables import table
from lenbeam import Translator
from lenbeam.translate.budget.stages import STAGES
from lenbeam.translate.quality.repairs import REPAIRS

FOLDER = Path("build/repairs")
STUDENT = Path("build/marian-models/guided-student")  # It takes minutes to train, and is kept.
QUICK_LINES = 8
HEADER = [
    "Repair",
    "Further requests",
    "Lines changed",
    "Flags cleared",
    "Flags raised",
    "chrF up",
    "chrF down",
    "Their chrF without it",
    "With it",
    "Engine time that it adds",
    "That it spares",
]


class Case(NamedTuple):
    model: str
    preset: str
    sets: str  # A pattern for their names.
    most_lines: int  # Of each set.
    # Floors, for all the repairs together.
    flags_cleared: int
    lines_improved: int


CASES = {
    "t5-small": Case("t5-small", "exact", ".*", 3000, 60, 450),
    "t5-small-fast": Case("t5-small", "fast", ".*", 3000, 90, 450),
    "t5-base": Case("t5-base", "exact", ".*", 600, 40, 300),
    "student": Case("student", "exact", "captions.*", 3000, 25, 250),
    # The student knows only captions. Other text shows what the repairs do for a model at a loss.
    "student-elsewhere": Case("student", "exact", "(?!captions).*", 100, 250, 200),
}


def unchanged(source, translation, *_):
    return translation


def unspellable(speller, answer):
    """Makes the speller search again with the unknown token banned, wherever that was written."""
    has_unknown = any(speller._unknown in each.tokens for each in answer.hypotheses)
    return None if has_unknown else []


def first_drafts(drafts, count, tolerated):
    return list(itertools.islice(drafts, count))


def always_confirm(*_):
    yield from ()
    return True


def switches():
    """Yields each repair's name, and the attribute and the value that switch it off."""
    yield "runners-up", "translate.quality.repairs.sound_first", first_drafts
    yield "second look", "translate.search.decoding.confirm", always_confirm
    for repair in dict.fromkeys(itertools.chain(*REPAIRS.values())):
        others = {flag: [r for r in row if r is not repair] for flag, row in REPAIRS.items()}
        yield repair.__name__.replace("_", " "), "translate.quality.repairs.REPAIRS", others
    yield "cutting in parts", "translate.search.decoding._broke_off", lambda *_: False
    yield "speller", "translate.quality.spelling._LetterSpeller._gapped_words", unspellable
    yield "truecasing", "text.casing._Truecaser.truecase", lambda truecaser, _: truecaser._text
    yield "capital of a part", "translate.sentence.without_opening_capital", unchanged
    yield "opening dash", "text.edge_marks.without_opening_dash", unchanged
    yield "closing dash", "text.edge_marks.without_closing_dash", unchanged
    yield "added full stop", "text.edge_marks.without_added_stop", unchanged
    yield "closing quote", "text.edge_marks.with_closing_quote", unchanged
    for number, stage in enumerate(STAGES, 1):
        others = [other for other in STAGES if other is not stage]
        yield f"budget stage {number}", "translate.budget.fitting.STAGES", others


@dataclass
class Effect:
    """The difference that one repair makes."""

    added: dict = field(default_factory=dict)  # The requests that are made only with it.
    spared: dict = field(default_factory=dict)  # And those that are made only without it.
    changes: list = field(default_factory=list)  # Set, source, reference, without it and with it.

    def flags_cleared(self):
        return sum(len(after.flags) < len(before.flags) for *_, before, after in self.changes)

    def flags_raised(self):
        return sum(len(after.flags) > len(before.flags) for *_, before, after in self.changes)

    def rewordings(self):
        return [
            (reference, before.text, after.text)
            for _, _, reference, before, after in self.changes
            if reference is not None and before.text != after.text
        ]

    def chrf(self):
        """Returns that of the reworded lines without the repair, and with it."""
        if not self.rewordings():
            return 0, 0
        references, *sides = zip(*self.rewordings(), strict=True)
        return [sacrebleu.corpus_chrf(texts, [references]).score for texts in sides]

    def gains(self):
        """Returns the change in each reworded line's chrF."""
        return [
            sacrebleu.sentence_chrf(after, [reference]).score
            - sacrebleu.sentence_chrf(before, [reference]).score
            for reference, before, after in self.rewordings()
        ]

    def cells(self):
        gains = self.gains()
        return [
            len(self.added),
            sum(before.text != after.text for *_, before, after in self.changes),
            self.flags_cleared(),
            self.flags_raised(),
            sum(gain > 0 for gain in gains),
            sum(gain < 0 for gain in gains),
            *(f"{score:.1f}" if gains else "" for score in self.chrf()),
        ]


@pytest.fixture(scope="module")
def sets(request, given):
    """The floors are for all of them."""
    paths = map(given, ["--multi30k", "--tags", "--catalogue"])
    return list(development_sets(request.config.getoption("--data"), *paths))


def locate(model, config):
    if model != "student":
        return f"google-t5/{model}"
    if not (STUDENT / "metadata.json").exists():
        trained_student.train(config.getoption("--multi30k"), STUDENT)
    return STUDENT


def measure(translator, recording, sets, preset):
    """Returns each repair's effect, and all the requests that are made with every repair."""
    effects = {name: Effect() for name, _, _ in switches()}
    all_requests = {}
    for name, sources, references, options in sets:
        repaired = translator.translate(sources, preset=preset, **options)
        requests = recording.take_requests()
        all_requests |= requests
        for repair, attribute, value in switches():
            if repair.startswith("budget") and "isometric" not in options:
                continue
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(f"lenbeam.{attribute}", value)
                unrepaired = translator.translate(sources, preset=preset, **options)
            others = recording.take_requests()
            effect = effects[repair]
            effect.added |= {key: requests[key] for key in requests.keys() - others.keys()}
            effect.spared |= {key: others[key] for key in others.keys() - requests.keys()}
            for line in itertools.zip_longest(sources, references, unrepaired, repaired):
                *_, before, after = line
                if (before.text, before.flags) != (after.text, after.flags):
                    effect.changes.append((name, *line))
        recording.save()
    return effects, all_requests


def write_changes(path, effects):
    with path.open("w") as file:
        for repair, effect in effects.items():
            for name, source, reference, *translations in effect.changes:
                cells = [repair, name, source, reference or ""]
                for translation in translations:
                    cells += [translation.text, ",".join(sorted(translation.flags))]
                print(*(" ".join(cell.split()) for cell in cells), sep="\t", file=file)


@pytest.mark.parametrize("name", CASES)
def test_repairs(request, monkeypatch, figures, sets, name):
    case = CASES[name]
    count = QUICK_LINES if request.config.getoption("--quick") else case.most_lines
    sets = [each.thinned(count) for each in sets if re.fullmatch(case.sets, each.name)]
    # The student's heads fall just short, and its checks of meaning are to be measured too.
    monkeypatch.setattr("lenbeam.translate.quality.heads.TRUSTED", 0.5)
    translator = Translator(locate(case.model, request.config), target="de", threads=1)
    translator.translate(["The first call finds the heads."])
    recording = Recording(FOLDER / f"{case.model}.pickle", monkeypatch)
    effects, all_requests = measure(translator, recording, sets, case.preset)
    write_changes(FOLDER / f"{name}.tsv", effects)

    total = recording.seconds(all_requests)
    rows = []
    for repair, effect in effects.items():
        shares = [recording.seconds(each) / total for each in (effect.added, effect.spared)]
        rows.append([repair, *effect.cells(), *(f"{share:.1%}" for share in shares)])
    print(f"\n{name}: {sum(len(each.sources) for each in sets):,} lines")
    table(HEADER, rows)

    cleared = sum(each.flags_cleared() - each.flags_raised() for each in effects.values())
    gains = [gain for each in effects.values() for gain in each.gains()]
    improved = sum(gain > 0 for gain in gains) - sum(gain < 0 for gain in gains)
    figures.at_least("flags cleared, less those raised", cleared, case.flags_cleared)
    figures.at_least("lines improved, less those spoilt", improved, case.lines_improved)
