"""What an importer makes of a model's files."""

from collections.abc import Mapping
from dataclasses import dataclass

from lenbeam.checkpoints.spec import ModelSpec, WeightReader
from lenbeam.errors import OptionError
from lenbeam.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Checkpoint:
    name: str
    spec: ModelSpec
    read: WeightReader
    tokenizer: Tokenizer
    prefixes: Mapping[tuple[str, str], str]  # For each (source, target) pair that it declares.

    def prefix_for(self, source: str | None, target: str | None) -> str:
        """The text that asks this model for a language pair."""
        if not self.prefixes:
            if source is None and target is None:
                return ""
            raise OptionError(
                f"{self.name} declares no languages: give its task prefix in their place, "
                "such as 'translate English to German: '"
            )
        matches = [
            prefix
            for (known_source, known_target), prefix in self.prefixes.items()
            if source in (None, known_source) and target in (None, known_target)
        ]
        if len(matches) == 1:
            return matches[0]
        pairs = ", ".join(f"{first} to {second}" for first, second in self.prefixes)
        if matches:
            missing = "target" if target is None else "source"
            raise OptionError(f"{self.name} needs a {missing} language: it translates {pairs}")
        asked = " ".join(
            f"{word} {code!r}"
            for word, code in (("from", source), ("to", target))
            if code is not None
        )
        raise OptionError(f"{self.name} does not translate {asked}: it translates {pairs}")
