"""Shows the model an ordinary sentence, and makes its translation look like what was written."""

from lenbeam.text.casing import Recased
from lenbeam.text.edge_marks import with_closing_quote, without_added_marks
from lenbeam.tokenizers.tokenizer import Tokenizer


class Ordinary:
    """`text` is for the model: `given` in ordinary case, with each character in its place."""

    def __init__(
        self, given: str, tokenizer: Tokenizer, source: str, target: str, is_part: bool = False
    ) -> None:
        self._recased, self._target = Recased(given, tokenizer, source), target
        self.text, self._is_part = self._recased.text, is_part

    def finish(self, written: str) -> str:
        """Stand-ins stay as they are. The length may change, as ß becomes SS."""
        bare = without_added_marks(self.text, written, self._target)
        closed = with_closing_quote(self.text, bare, self._target)
        return self._recased.restore(
            self._recased.continued(closed) if self._is_part else closed, self._target
        )
