"""A new vocabulary: of subwords for both languages, or of words for each."""

import io
import itertools

import msgspec
import sentencepiece

from lenbeam.errors import OptionError
from lenbeam.text.parallel import ParallelText
from lenbeam.tokenizers.words import WordTokenizer, commonest_words

PAD, EOS, UNKNOWN, START = range(4)  # As words.SPECIALS.
MAX_SENTENCES = 2_000_000


def train_vocabulary(text: ParallelText, size: int, units: str) -> bytes:
    """The content of its file."""
    if units == "words":
        sides = (commonest_words(side, size) for side in (text.sources, text.targets))
        return msgspec.json.encode(WordTokenizer(*sides))
    return _train_subwords(text, size)


def _train_subwords(text: ParallelText, size: int) -> bytes:
    """Of at most `size` pieces, with every character of the text that it samples."""
    every = -(-2 * len(text) // MAX_SENTENCES)
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=itertools.chain(text.sources[::every], text.targets[::every]),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            pad_id=PAD,
            eos_id=EOS,
            unk_id=UNKNOWN,
            bos_id=START,
            minloglevel=2,
        )
    except RuntimeError as error:
        reason = str(error).rpartition("] ")[2].partition(" Increase")[0]  # Less its own options.
        raise OptionError(f"no vocabulary of {size:,} pieces suits {text.name}: {reason}") from None
    return model.getvalue()
