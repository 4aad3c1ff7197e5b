"""Shows the model an ordinary sentence, and makes its translation look like what was written."""

from lenbeam.text.added_marks import without_added_marks
from lenbeam.text.casing import Recased
from lenbeam.text.tokenizer import Tokenizer


class Ordinary:
    """`text` is for the model: `given` in ordinary case, with each character in its place."""

    def __init__(self, given: str, tokenizer: Tokenizer, source: str, target: str) -> None:
        self._recased, self._target = Recased(given, tokenizer, source), target
        self.text = self._recased.text

    def finish(self, written: str) -> str:
        """Stand-ins stay as they are. The length may change, as ß becomes SS."""
        bare = without_added_marks(self.text, written, self._target)
        return self._recased.restore(bare, self._target)
