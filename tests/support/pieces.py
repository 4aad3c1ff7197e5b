"""Small SentencePiece models, which are the same in every run."""

import io

import sentencepiece


def trained_model(lines, size, **settings):
    """Returns the content of its file. It has at most so many pieces."""
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=written,
        vocab_size=size,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
        **settings,
    )
    return written.getvalue()


def save_pieces(path, lines, size, **settings):
    """Saves one that has every character. Returns its pieces, without the three special ones."""
    path.write_bytes(trained_model(lines, size, character_coverage=1.0, **settings))
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return [pieces.id_to_piece(index) for index in range(3, len(pieces))]
