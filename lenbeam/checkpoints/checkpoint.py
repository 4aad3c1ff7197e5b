"""What an importer makes of a model's files."""

from dataclasses import dataclass

from lenbeam.checkpoints.spec import ModelSpec, WeightReader
from lenbeam.errors import OptionError
from lenbeam.length.policies import DEFAULT_ALPHA
from lenbeam.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Task:
    """A language pair, and the text that asks a model for it."""

    source: str | None
    target: str | None
    prefix: str

    def __str__(self) -> str:
        if self.target is None:
            return f"the prefix {self.prefix!r}"
        return f"{self.source} to {self.target}"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    spec: ModelSpec
    read: WeightReader
    tokenizer: Tokenizer
    tasks: tuple[Task, ...]  # That it declares.
    alpha: float = DEFAULT_ALPHA  # For its own length head, if it has one.

    def task_for(self, source: str | None, target: str | None, prefix: str | None) -> Task:
        if prefix is not None:
            declared = (task for task in self.tasks if task.prefix == prefix)
            task = next(declared, Task(None, None, prefix))
            if source not in (None, task.source) or target not in (None, task.target):
                raise OptionError(
                    f"the prefix {prefix!r} is not the one that {self.name} has for those "
                    "languages: give either a prefix or languages"
                )
            return task
        if not self.tasks:
            if source is None and target is None:
                return Task(None, None, "")
            raise OptionError(
                f"{self.name} declares no languages: give its task prefix in their place, "
                "such as 'translate English to German: '"
            )
        matches = [
            task
            for task in self.tasks
            if source in (None, task.source) and target in (None, task.target)
        ]
        if len(matches) == 1:
            return matches[0]
        pairs = ", ".join(map(str, self.tasks))
        if matches:
            missing = "target" if target is None else "source"
            raise OptionError(f"{self.name} needs a {missing} language: it translates {pairs}")
        asked = " ".join(
            f"{word} {code!r}"
            for word, code in (("from", source), ("to", target))
            if code is not None
        )
        raise OptionError(f"{self.name} does not translate {asked}: it translates {pairs}")
