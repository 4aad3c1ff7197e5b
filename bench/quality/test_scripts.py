"""Text handling in many scripts, on real text and on what Firefox's published models wrote for it.

--languages names a folder with line-aligned files: flores.en, flores.fa, firefox.en-fa.fa,
firefox.fa-en.en and so on. `make scripts` runs it.
"""

import difflib
import itertools
import unicodedata

import pytest
import sentencepiece

from bench.support.tables import table
from lenbeam._util.files import read_file
from lenbeam.languages import is_in_script
from lenbeam.options import Input
from lenbeam.pieces import Role, spans_of
from lenbeam.text.inline.masking import Masked
from lenbeam.text.inline.sentinels import STYLES
from lenbeam.text.sentences import sentence_ends
from lenbeam.text.spacing import RUN_ON_LANGUAGES
from lenbeam.translate.cutting import cut
from tests.support.playback import Playback, train_pieces, verbatim_pieces

VOCABULARY_SIZE = 8000


@pytest.fixture(scope="module")
def folder(given):
    return given("--languages")


@pytest.fixture(scope="module")
def firefox(given):
    return given("--firefox")


@pytest.fixture(scope="module")
def languages(folder):
    return sorted(path.suffix[1:] for path in folder.glob("flores.*"))


def test_no_letter_is_hidden_from_a_vocabulary_of_bytes(folder, languages, firefox, figures):
    pieces = sentencepiece.SentencePieceProcessor(str(firefox / "vocab.bytes.spm"))
    rows = []
    for language in languages:
        settings = Playback(language, "en", pieces, pieces).plan().route().last
        lines = read_file(folder / f"flores.{language}")
        hidden = [hidden_words(settings, line) for line in lines]
        examples = " ".join(itertools.islice(itertools.chain(*hidden), 5))
        rows.append([language, len(lines), sum(map(bool, hidden)), examples])
    print()
    table(["Source", "Lines", "With hidden letters", "Such as"], rows)
    figures.at_most("lines with hidden letters", sum(row[2] for row in rows), 0)


def hidden_words(settings, line):
    """Returns all that has letters of the source's script, and that the model does not see."""
    segmented = cut(settings, Input(line)).segmented
    unseen = [span.text for segment in segmented.segments for span in spans_of(segment.pieces)]
    unseen += [text for gap in segmented.gaps for text in gap]
    language = settings.pipeline.source_language
    return [
        text
        for text in unseen
        if any(letter.isalpha() and is_in_script(language, letter) for letter in text)
    ]


def test_real_translations_come_out_as_they_were_written(folder, languages, figures):
    rows = []
    for language in sorted(set(languages) - {"en"}):
        # No real vocabulary is at hand, so this one is trained on the pair's own lines.
        # A unigram model of so little text cuts most words up, which makes sentences too long.
        paths = [folder / "flores.en", *folder.glob(f"*.{language}")]
        paths.append(folder / f"firefox.{language}-en.en")
        text = [line for path in paths for line in read_file(path)]
        source_pieces = train_pieces(text, VOCABULARY_SIZE, model_type="bpe")
        pieces = source_pieces, verbatim_pieces(text, VOCABULARY_SIZE)
        for source, target in ("en", language), (language, "en"):
            playback = Playback(source, target, *pieces)
            lines = read_file(folder / f"flores.{source}")
            outputs = read_file(folder / f"firefox.{source}-{target}.{target}")
            rows.append([f"{source}-{target}", *played_back(playback, lines, outputs)])
    print()
    table(["Pair", "Lines played", "Flagged", "Changed"], rows)
    # Each flag is right: the model left out a year or a sum, repeated a word, or broke off.
    worst = max(flagged / played for _, played, flagged, _ in rows)
    figures.at_most("share flagged in the worst direction", worst, 0.025, goal=0.01)
    # Text handling gives a translation its source's last mark, and its ampersand.
    figures.at_most("lines changed with no flag", sum(row[3] for row in rows), 4, goal=0)


def played_back(playback, lines, outputs):
    """Returns how many lines were played, flagged, and changed with no flag.

    A line of several sentences is left out unless its translation has as many.
    """
    settings = playback.plan().route().last
    target = settings.pipeline.target_language
    played = flagged = changed = 0
    for line, output in zip(lines, outputs, strict=True):
        line = " ".join(line.split())
        sentences = cut(settings, Input(line)).sentences
        parts = [output.strip()] if len(sentences) == 1 else sentences_of(output, target)
        if len(parts) != len(sentences):
            continue
        translation = playback.translate(line, writer(settings, sentences, parts))
        wanted = ("" if target in RUN_ON_LANGUAGES else " ").join(parts)
        played += 1
        if translation.flags:
            flagged += 1
        elif translation.text != wanted:
            changed += 1
        else:
            continue
        print("", line, wanted, translation.text, *translation.flags, sep="\n")
    return played, flagged, changed


def sentences_of(line, language):
    ranges = itertools.pairwise([0, *sentence_ends(line, language)])
    return [line[start:end].strip() for start, end in ranges]


def writer(settings, sentences, parts):
    """Returns a model that writes those parts, with its sentinel wherever one has a span's text."""
    answers = {}
    for sentence, part in zip(sentences, parts, strict=True):
        words = [span for span in spans_of(sentence.segment.pieces) if span.role is Role.WORD]
        for style in STYLES:
            masked = Masked(sentence.segment.pieces, settings.reader, style)
            sentinels = Masked(tuple(with_spaces(words)), settings.reader, style).text.split()
            answer = part
            for word, sentinel in zip(words, sentinels, strict=True):
                answer = answer.replace(word.text, sentinel, 1)
            answers[unicodedata.normalize("NFKC", masked.text)] = answer

    def write(read):
        return answers[difflib.get_close_matches(read, answers, 1, 0)[0]]

    return write


def with_spaces(spans):
    for span in spans:
        yield span
        yield " "
