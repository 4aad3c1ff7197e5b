"""What an importer makes of a model's files."""

import itertools
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from lenbeam.errors import OptionError, UndecidedError
from lenbeam.languages import READ_AS, listing, matching, short_code
from lenbeam.length.counts import LengthCounts
from lenbeam.length.policies import DEFAULT_ALPHA
from lenbeam.models.profile import Profile
from lenbeam.models.shortlist import Shortlist
from lenbeam.models.spec import Architecture, Interface, RowReader, WeightReader
from lenbeam.tokenizers.codec import Codec, Frame
from lenbeam.tokenizers.tokenizer import Tokenizer

# Of the source's tag: "first", or else at the end. With "last", the target's is the start token.
TagPlace = Literal["first", "after", "last"]
Pair = tuple[str | None, str | None]  # A source and a target language.


@dataclass(frozen=True)
class Network:
    """A model without its text."""

    name: str
    spec: Architecture
    read: WeightReader
    paths: tuple[Path, ...] = field(default=(), kw_only=True)  # That the weights come from, if any.
    shortlist: Callable[[], Shortlist] | None = field(default=None, kw_only=True)  # Reads it.
    read_rows: RowReader | None = field(default=None, kw_only=True)  # For the vocabulary's weights.
    # Frees what `read` has unpacked, which a later read unpacks again.
    release: Callable[[], None] = field(default=lambda: None, kw_only=True)


@dataclass(frozen=True)
class Task:
    """A language pair, and the text that asks a model for it."""

    source: str | None
    target: str | None
    prefix: str

    def __str__(self) -> str:
        if self.target is None:
            return f"the prefix {self.prefix!r}"
        return f"{self.source} to {self.target}" if self.source else f"to {self.target}"

    def serves(self, other: "Task") -> bool:
        """Whether what was fitted for this task suits the other. An unnamed language suits any."""
        sides = (self.source, other.source), (self.target, other.target)
        return self.prefix == other.prefix and all(a == b or None in (a, b) for a, b in sides)


@dataclass(frozen=True)
class SearchDefaults:
    """The search that a checkpoint asks for, where the caller is silent. Summaries need theirs."""

    min_length: int = 1
    max_length: int | None = None
    no_repeat_ngram: int = 0
    power: float = 1.0


@dataclass(frozen=True)
class LanguageTags:
    """The tokens by which a multilingual model is told both languages."""

    tokens: Mapping[str, int]  # By the model's own codes.
    place: TagPlace
    source: str  # What its tokenizer assumes.
    target: str | None  # That it was tuned for, if only one.

    def frame(self, source: str, target: str, plain: Frame) -> Frame:
        if self.place == "last":
            return replace(plain, after=(self.tokens[source],), start=self.tokens[target])
        if self.place == "after":
            return replace(plain, after=(self.tokens[source],), forced=(self.tokens[target],))
        return replace(plain, before=(self.tokens[source],), forced=(self.tokens[target],))


@dataclass(frozen=True)
class Checkpoint(Network):
    tokenizer: Tokenizer
    tasks: tuple[Task, ...] = ()  # That it declares.
    alpha: float = DEFAULT_ALPHA  # For its own length head, if it has one.
    frame: Frame = field(default_factory=Frame)
    tags: LanguageTags | None = None
    search_defaults: Mapping[str, SearchDefaults] = field(default_factory=dict)  # By prefix.
    counts: LengthCounts | None = None  # Of its training data.
    profile: Profile = field(default_factory=Profile)

    def pairs(self) -> list[Pair]:
        if self.tags:
            return list(itertools.permutations(self.tags.tokens, 2))
        return [(task.source, task.target) for task in self.tasks if task.source or task.target]

    def codec(self, task: Task) -> Codec:
        frame = self.frame
        if self.tags and task.source and task.target:
            frame = self.tags.frame(task.source, task.target, frame)
        return Codec(self.tokenizer, self.spec.eos, task.prefix, frame)

    def task_for(self, source: str | None, target: str | None, prefix: str | None) -> Task:
        """The task has the caller's source, for splitting sentences, if the model's is vaguer."""
        if self.tags:
            return self._tagged(self.tags, source, target, prefix or "")
        task = self._declared(source, target, prefix)
        if source and (not task.source or task.source == READ_AS.get(short_code(source))):
            return replace(task, source=short_code(source))
        return task

    def _declared(self, source: str | None, target: str | None, prefix: str | None) -> Task:
        if prefix is not None:
            declared = (task for task in self.tasks if task.prefix == prefix)
            task = next(declared, Task(None, None, prefix))
            if not _narrow([task], "source", source) or target not in (None, task.target):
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
        matches = _narrow(_narrow(list(self.tasks), "source", source), "target", target)
        if len(matches) == 1:
            return matches[0]
        if matches:
            missing = "source" if len({task.target for task in matches}) == 1 else "target"
            raise UndecidedError(
                f"{self.name} needs a {missing} language: it translates {listing(matches)}"
            )
        asked = " ".join(
            f"{word} {code!r}"
            for word, code in (("from", source), ("to", target))
            if code is not None
        )
        raise OptionError(
            f"{self.name} does not translate {asked}: it translates {listing(self.tasks)}"
        )

    def _tagged(
        self, tags: LanguageTags, source: str | None, target: str | None, prefix: str
    ) -> Task:
        def own_code(code: str, reading: bool = False) -> str:
            match matching(code, tags.tokens, reading=reading):
                case [found]:
                    return found
                case []:
                    cause = f"lacks the language {code!r}: it has {listing(tags.tokens)}"
                case several:
                    cause = f"has {listing(several)} for {code!r}: choose one"
            raise OptionError(f"{self.name} {cause}")

        asked = source or target or tags.target
        read = own_code(source or tags.source, reading=True) if asked else None
        if (target := target or tags.target) is None:
            raise UndecidedError(
                f"{self.name} needs a target language: it has {listing(tags.tokens)}"
            )
        task = Task(read, own_code(target), prefix)
        if source is None:
            message = f"{self.name} was given no source language, so it reads {task.source}"
            warnings.warn(message, stacklevel=2)
        return task


def instruction_for(
    model: str, spec: Interface, prefix: str | None, prompt: str | None
) -> str | None:
    """Returns the one of the two that such a model takes, which becomes its task's prefix."""
    if spec.is_decoder_only() and prefix is not None:
        raise OptionError(f"{model} is decoder-only, so it takes a prompt, and no prefix")
    if not spec.is_decoder_only() and prompt is not None:
        raise OptionError(f"{model} has an encoder, so it takes a prefix, and no prompt")
    return prefix if prompt is None else prompt


def _narrow(tasks: list[Task], side: str, code: str | None) -> list[Task]:
    """A task that does not name its language on that side takes any."""
    if code is None:
        return tasks
    known = {getattr(task, side) for task in tasks} - {None}
    codes = matching(code, known, reading=side == "source") if known else []
    return [task for task in tasks if getattr(task, side) in (None, *codes)]
