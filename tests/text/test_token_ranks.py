"""A vocabulary in alphabetical order, as OPUS-MT's newer ones are, against one by frequency."""

import pytest

from lenbeam.tokenizers.codec import Codec
from lenbeam.tokenizers.origins import SOURCE, rank, source_ranges
from lenbeam.tokenizers.tokenizer import RenumberedTokenizer, SentencePieceTokenizer
from lenbeam.translate.quality.heads import common_words
from tests.support.networks.models import SENTENCES
from tests.support.playback import EOS, train_pieces

RUSSIAN = ["\u0434\u043e\u043c \u0433\u043e\u0440\u043e\u0434 \u0434\u043e\u0436\u0434\u044c"] * 50


@pytest.fixture(scope="module")
def tokenizers():
    model = train_pieces([*SENTENCES, *RUSSIAN], 450)
    pieces = sorted(map(model.id_to_piece, range(len(model))))
    side = model, {piece: token for token, piece in enumerate(pieces)}
    return SentencePieceTokenizer(model), RenumberedTokenizer(side, side, {})


def test_a_token_has_its_rank_whatever_its_id(tokenizers):
    tokens = [tokenizer.encode(SENTENCES[0]) for tokenizer in tokenizers]
    assert tokens[0] != tokens[1]
    ranks = [
        [rank(tokenizer, SOURCE, token) for token in own]
        for tokenizer, own in zip(tokenizers, tokens, strict=True)
    ]
    assert ranks[0] == ranks[1]


def test_heads_are_probed_with_common_words_of_the_sources_script(tokenizers):
    by_frequency, alphabetical = (Codec(tokenizer, EOS) for tokenizer in tokenizers)
    english = common_words(alphabetical, "en")
    assert english == common_words(by_frequency, "en")
    assert english and all(map(str.isascii, english))
    russian = common_words(alphabetical, "ru")
    assert russian and all(word in RUSSIAN[0] for word in russian)


def test_offsets_follow_a_normaliser_that_transliterates(tmp_path):
    rules = tmp_path / "rules.tsv"
    rules.write_text("459\t6C 6A\n")  # Serbian's letter lje becomes two.
    model = train_pieces(SENTENCES, 400, normalization_rule_tsv=str(rules))
    ranges = source_ranges(SentencePieceTokenizer(model), "\u0459\u0459 the")
    assert ranges[-1][1] == len("\u0459\u0459 the")
    assert {start for start, _ in ranges} >= {0, 1, 3}
