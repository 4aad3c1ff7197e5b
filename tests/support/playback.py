"""Text handling around a stand-in for a model, which writes whatever it is told to."""

from dataclasses import replace

import sentencepiece

from lenbeam import Translator
from lenbeam.backends import Answer, Hypothesis, ThreadlessJob
from lenbeam.models.profile import Profile
from lenbeam.models.spec import Interface
from lenbeam.tokenizers.codec import Codec
from lenbeam.tokenizers.tokenizer import SentencePieceTokenizer
from lenbeam.translate.call import Call
from lenbeam.translate.members import EnsembleMembers, Member
from lenbeam.translator import plan_for
from tests.support.mock_catalogue import STUDENT
from tests.support.pieces import trained_model

EOS, UNKNOWN = 0, 1


def train_pieces(lines, size, **settings):
    """A SentencePiece model with Mozilla's settings, which falls back to bytes."""
    ids = {"bos_id": -1, "eos_id": EOS, "unk_id": UNKNOWN}
    model = trained_model(lines, size, byte_fallback=True, split_digits=True, **ids, **settings)
    return sentencepiece.SentencePieceProcessor(model_proto=model)


def verbatim_pieces(lines, size):
    """A target's vocabulary that gives any text back as it was."""
    return train_pieces(
        lines, size, normalization_rule_name="identity", remove_extra_whitespaces=False
    )


class _Job(ThreadlessJob):
    def work(self):
        raise AssertionError("it has all its results from the start")


class Playback:
    """`write` gets what the model reads of a sentence, and gives the model's translation."""

    lookahead = 64

    def __init__(self, source, target, pieces, target_pieces):
        self.write = None
        self._pieces, self._target_pieces = pieces, target_pieces
        spec = Interface(
            vocabulary=len(target_pieces),
            source_vocabulary=len(pieces),
            max_source=1024,
            max_target=4096,
            start=EOS,
            eos=EOS,
            pad=EOS,
            unknown=UNKNOWN,
        )
        codec = Codec(SentencePieceTokenizer(pieces, target_pieces), EOS)
        self._translator = Translator(STUDENT, threads=1)
        self.pipeline = replace(
            plan_for(self._translator).pipeline(),
            members=EnsembleMembers([Member(spec, codec)]),
            backend=self,
            source_language=source,
            target_language=target,
            profile=Profile(knows_capitals=True, closes_quotations=True),  # As Firefox's.
            find_heads=lambda: None,
        )

    def plan(self, **options):
        return replace(plan_for(self._translator, **options), substitute=self.pipeline)

    def translate(self, text, write, **options):
        self.write = write
        (translation,) = Call(self.plan(**options)).translate_all([text])
        return translation

    def submit(self, requests, *, urgent=False):
        job = _Job(len(requests))
        for index, request in enumerate(requests):
            tokens = self._target_pieces.encode(self.write(self._pieces.decode(request.source)))
            job.results[index] = Answer([Hypothesis(tokens, -1.0, -1.0, capped=False)])
        return job
