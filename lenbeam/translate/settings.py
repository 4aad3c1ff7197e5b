"""A call's options, held against a model, and filled in where the caller is silent."""

import copy
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from lenbeam._util.checks import check_count
from lenbeam.backends.requests import FAST, Shortcuts
from lenbeam.errors import OptionError
from lenbeam.length.policies import choose_policy
from lenbeam.length.trust import FittedHead
from lenbeam.models.checkpoint import SearchDefaults
from lenbeam.options import Input, Options, Policy, Tables
from lenbeam.text.dictionary import read_dictionary
from lenbeam.text.glossary_file import open_glossary
from lenbeam.tokenizers.words import WordTokenizer
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.repeats import Repeats


class LengthRules(NamedTuple):
    """What a second search may change."""

    policy: Policy
    min_length: int
    max_length: int | None
    no_repeat_ngram: int


@dataclass
class Shared:
    """What a call's sentences have in common. Only the thread that decodes them uses it."""

    repeats: Repeats = field(default_factory=Repeats)
    untokenised: list[Any] = field(default_factory=list)  # Sentences, which wait for one batch.
    tables: dict[tuple[int, int], Tables] = field(default_factory=dict)  # By size and cap.


class Settings:
    def __init__(self, pipeline: Pipeline, options: Options, source: str | None = None) -> None:
        """`source` is the language of the caller's text, if another model reads that first."""
        self.pipeline, self.options = pipeline, options
        self.lengths = _length_rules(pipeline, options)
        self.shortcuts = _shortcuts(pipeline, options)
        words = options.replace_unknown
        # With one, even an empty one, unknown words are replaced.
        self.dictionary: Mapping[str, str] | None = None
        if isinstance(words, Path):
            self.dictionary = read_dictionary(words)
        elif words is not False:
            self.dictionary = words if isinstance(words, Mapping) else {}
        replaces = self.dictionary is not None
        if replaces and not isinstance(pipeline.codec.tokenizer, WordTokenizer):
            raise OptionError("replacing unknown words needs a model with a vocabulary of words")
        if (replaces or options.attention) and not pipeline.spec.attends():
            raise OptionError("this model has no attention")
        self.allows_unknown = options.allow_unknown or replaces
        # With none, a segment goes to the model as it is, and the model's word is final.
        self.reader = pipeline.reader if options.split and not pipeline.search_defaults else None
        self.speller = pipeline.speller if self.reader and not self.allows_unknown else None
        self.escapes = options.format != "text"
        if self.escapes or options.glossary is not None:
            self._need_reader(f"the format {options.format}" if self.escapes else "a glossary")
        languages = source or pipeline.source_language, pipeline.target_language
        self.glossary = open_glossary(options.glossary, languages) if options.glossary else None
        if options.alignment and not pipeline.spec.attends():
            raise OptionError("this model has no attention, and so no alignment")
        self._variants: dict[tuple[str | None, bool], Settings] = {}
        self.shared = Shared()

    def of(self, given: Input) -> "Settings":
        """With the string's own format and alignment."""
        if not (given.format or given.aligned):
            return self
        if (key := (given.format, given.aligned)) not in self._variants:
            own = copy.copy(self)
            vars(own).pop("heads", None)
            own.options, own._variants = copy.copy(self.options), {}
            own.shared = Shared()
            vars(own.options)["alignment"] |= given.aligned
            if given.format:
                self._need_reader("a file with inline markup, unless it is read as --format text,")
                vars(own.options)["format"], own.escapes = given.format, True
            self._variants[key] = own
        return self._variants[key]

    def _need_reader(self, what: str) -> None:
        if not self.reader:
            raise OptionError(
                f"{what} needs text handling, which split=False and a summariser switch off"
            )

    @functools.cached_property
    def heads(self) -> tuple[int, ...]:
        """Whose attention each search keeps."""
        found = self.pipeline.heads if self.reader or self.options.alignment else None
        return found.numbers if found else ()


def _shortcuts(pipeline: Pipeline, options: Options) -> Shortcuts:
    if options.preset == "exact" or options.sampling:
        return Shortcuts()
    is_sketched = pipeline.sketched and not pipeline.listed
    return FAST._replace(
        # A list of translations needs the hypotheses that pruning would drop.
        margin=FAST.margin if options.n_best == 1 else 0,
        rescored=max(FAST.rescored, 2 * options.beam) if is_sketched else 0,
        listed=pipeline.listed,
    )


def _length_rules(pipeline: Pipeline, options: Options) -> LengthRules:
    own, limit = pipeline.search_defaults or SearchDefaults(), pipeline.spec.max_target
    length, given = options.length, options.target_lengths is not None
    if length == "auto" and options.sampling and not given:
        length = "none"
    trust = pipeline.head.trust if isinstance(pipeline.head, FittedHead) else None
    policy = choose_policy(
        length, pipeline.alpha, pipeline.counts, lengths_given=given, trust=trust, power=own.power
    )
    shortest, longest = options.min_length, options.max_length
    for name, value in ("max_length", longest), ("min_length", shortest):
        check_count(name, value or 1, limit, " (the model's limit)")
    if longest and longest <= len(pipeline.codec.frame.forced):
        raise OptionError("max_length must be 2 or more: this model's first token is a tag")
    if not longest and own.max_length:
        longest = max(own.max_length, shortest or 1)
    shortest = shortest or min(own.min_length, longest or limit)
    return LengthRules(policy, shortest, longest, own.no_repeat_ngram)
