"""The guards, on a model whose answers are given. A script has a line for each search, in turn."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest

from lenbeam import Flag, SpeechSegment, Transcriber
from lenbeam.backends import Answer, Hypothesis, ThreadlessJob
from lenbeam.speech import call, guards
from lenbeam.speech.audio import Recording
from lenbeam.transcriber import settings_for
from tests.support.networks.speech import RATE, TINY, recorded_samples

FIRST = "The house is small. The train leaves early in the morning."
SECOND = "We will be there at noon, and then we all walk home together."
THIRD = "Nobody knows which way the river goes from there to the sea."


class Scripted:
    lookahead = 512

    def __init__(self, settings, script, no_speech, surest):
        self._settings, self.script = settings, list(script)
        others = len(settings.model.languages()) - 1
        self._detection = np.log([no_speech, surest, *[(1 - surest) / others] * others])
        self.searches = []

    def submit(self, requests, *, urgent=False):
        return Answered([self._answer(request) for request in requests])

    def _answer(self, request):
        if request.cap == 1:
            return Answer([], log_probabilities=self._detection)
        self.searches.append(request)
        text, confidence = self.script.pop(0)
        tokens = []
        for seconds, words in re.findall(r"<(\d*)>([^<]*)", text):
            if seconds:
                tokens.append(self._settings.model.special.first_timestamp + 50 * int(seconds))
            tokens += self._settings.tokenizer.encode(f" {words}") if words else []
        total = confidence * (len(tokens) + 1)
        return Answer([Hypothesis([*request.prefix.tokens, *tokens], total, total, False)])


class Answered(ThreadlessJob):
    def __init__(self, answers):
        super().__init__(len(answers))
        self.results = dict(enumerate(answers))

    def work(self):
        raise AssertionError


@pytest.fixture(scope="module")
def settings():
    return settings_for(Transcriber(TINY, threads=1), "en", "transcribe", 5, "exact", False, None)


@pytest.fixture
def hear(settings, monkeypatch):
    """Runs a script on 15 seconds of speech, and gives the transcript and the searches."""
    monkeypatch.setattr("lenbeam.speech.listening.MOST_DEPTH", 1)

    def run(*script, no_speech=0.01, surest=0.99):
        backend = Scripted(settings, script, no_speech, surest)
        recording = Recording(np.tile(recorded_samples()[: 5 * RATE], 3), "it")
        *_, last = call.transcribe(replace(settings, backend=backend), [recording])
        assert backend.script == []
        return last.outcome, backend.searches

    return run


WHOLE = f"<0>{FIRST}<5><5>{SECOND}<10><10>{THIRD}<15>"
LOOP = f"<0>{FIRST}<5><5>{'and so on ' * 60}<15>"


def flags_of(transcript):
    return set().union(*(segment.flags for segment in transcript.segments))


def test_a_sound_transcript_takes_one_search_and_loses_only_words_on_the_padding(hear):
    transcript, _ = hear((f"{WHOLE}<16>Thanks for watching!<18>", -0.2))
    assert [segment.text for segment in transcript.segments] == [FIRST, SECOND, THIRD]
    assert not flags_of(transcript)


def test_a_loop_is_searched_again_at_the_expected_length(hear):
    transcript, (first, retry) = hear((LOOP, -0.3), (WHOLE, -0.25))
    assert transcript.text == f"{FIRST} {SECOND} {THIRD}" and not flags_of(transcript)
    assert first.tables.length_weight == 0 < retry.tables.length_weight
    assert 40 < retry.target_length < 80
    # EOS costs nothing at the target, which does not count the prompt.
    bonus = retry.tables.eos_bonus[len(retry.prefix.tokens) + round(retry.target_length) - 1]
    assert bonus == pytest.approx(retry.tables.length_weight * math.log(round(retry.target_length)))


def test_a_loop_that_stays_is_flagged(hear):
    transcript, _ = hear((LOOP, -0.2), (LOOP, -0.2))
    assert flags_of(transcript) == {Flag.LOOP}


def test_a_loop_in_no_language_stays_flagged_after_its_repair(hear):
    transcript, _ = hear((LOOP, -0.3), (WHOLE, -0.25), no_speech=0.4, surest=0.4)
    assert THIRD in transcript.text and flags_of(transcript) == {Flag.LOOP}


def test_a_segment_far_short_of_its_speech_is_heard_again_in_halves(hear):
    thin = f"<0>{FIRST}<5><5>We will.<15>"
    transcript, _ = hear((thin, -0.3), (f"<0>{SECOND}<5>", -0.2), (f"<0>{THIRD}<5>", -0.2))
    assert transcript.text == f"{FIRST} {SECOND} {THIRD}" and not flags_of(transcript)


def test_one_that_stays_so_is_flagged(hear):
    thin = f"<0>{FIRST}<5><5>{SECOND}<10><10>Go home.<15>"
    transcript, _ = hear((thin, -0.3), ("<0>Go<4>", -0.3), ("<0>home.<4>", -0.3))
    assert [segment.flags for segment in transcript.segments] == [set(), set(), {Flag.TOO_SHORT}]


def test_a_few_unsure_words_in_no_language_stay_only_if_a_half_is_sure_of_them(hear):
    thanks = "<0>Thanks for watching!<15>", -0.9
    assert hear(thanks, thanks, thanks, no_speech=0.2, surest=0.4)[0].text == ""
    assert hear(thanks, ("<0>Go.<7>", -0.3), thanks, no_speech=0.2, surest=0.4)[0].text == "Go."
    assert "Thanks" in hear(thanks, thanks, thanks, no_speech=0.2, surest=0.9)[0].text


def test_marks_alone_are_no_segment(hear):
    transcript, _ = hear((f"<0>{FIRST} {SECOND} {THIRD}<15><15>. __<15>", -0.2))
    assert len(transcript.segments) == 1


def test_a_repeat_that_fits_its_time_is_kept_and_flagged(hear):
    transcript, _ = hear((f"<0>{'We will be there. ' * 8}<15>", -0.2))
    assert transcript.text.count("there") == 8 and flags_of(transcript) == {Flag.LOOP}


def test_speech_that_was_skipped_gets_its_own_window_and_its_place(hear):
    transcript, _ = hear((f"<0>{FIRST}<5><10>{THIRD}<15>", -0.2), (f"<0>{SECOND}<5>", -0.2))
    assert [segment.text for segment in transcript.segments] == [FIRST, SECOND, THIRD]
    assert transcript.segments[1].start == pytest.approx(5, abs=0.2)


def test_doubtful_words_on_sound_that_was_skipped_go_in_any_language(hear):
    script = (f"<0>{FIRST}<5><5>{SECOND}<10>", -0.2), (f"<0>{THIRD}<5>", -0.8)
    assert hear(*script, no_speech=0.8, surest=0.9)[0].text == f"{FIRST} {SECOND}"


def test_a_transcript_that_breaks_off_carries_on_in_its_window(hear):
    begun = f"<0>{FIRST}<5><5>{SECOND}<10><10>"
    transcript, (first, second) = hear((begun, -0.2), (f"<>{THIRD}<15>", -0.2))
    assert [segment.text for segment in transcript.segments] == [FIRST, SECOND, THIRD]
    assert second.source is first.source and 50257 in second.bans.at_start  # That is EOS.

    doubtful = (begun, -0.2), ("<>Thanks for watching!<15>", -2), (f"<0>{THIRD}<5>", -0.2)
    assert hear(*doubtful)[0].text == transcript.text


def test_a_wrong_timestamp_doubles_nothing(hear):
    transcript, _ = hear((f"<0>{FIRST}<5><5>{SECOND} {THIRD}<10>", -0.2), (f"<0>{THIRD}<5>", -0.2))
    assert transcript.text == f"{FIRST} {SECOND} {THIRD}"


@pytest.mark.parametrize(
    ("no_speech", "surest", "confidence", "is_kept"),
    [
        (0.8, 0.3, -0.8, False),
        (0.8, 0.9, -1.2, False),
        (0.8, 0.3, -0.3, True),
        (0.8, 0.9, -0.8, True),
        (0.2, 0.3, -1.2, True),
    ],
)
def test_words_go_only_with_several_doubts(hear, no_speech, surest, confidence, is_kept):
    transcript, _ = hear((WHOLE, confidence), no_speech=no_speech, surest=surest)
    assert bool(transcript.text) == is_kept


def test_the_user_is_told_where_words_were_dropped(hear):
    told = r"^it has sound that is left out .*: from 0:00 to 0:1[45]$"
    with pytest.warns(UserWarning, match=told):
        transcript, _ = hear((WHOLE, -0.8), no_speech=0.8, surest=0.3)
    assert transcript.left_out == (pytest.approx((0, 15), abs=1),)
    assert hear((WHOLE, -0.2))[0].left_out == ()
    thanks = "<0>Thanks for watching!<15>", -0.9
    with pytest.warns(UserWarning, match=told):
        hear(thanks, thanks, thanks, no_speech=0.2, surest=0.4)


def test_what_another_hearing_has_kept_is_not_left_out():
    dropped = [(20, 22), (5, 9), (0, 4), (1, 3), (10, 14)]
    assert guards.left_out(dropped, [SpeechSegment(10, 15, "Go.")]) == [(0, 9), (20, 22)]
