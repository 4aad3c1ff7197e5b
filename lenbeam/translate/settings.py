"""A call's options, held against one model, and filled in where the caller is silent."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from lenbeam._util import shutdown
from lenbeam._util.checks import check_count
from lenbeam.backends.requests import FAST, Bans, Prefix, Pruning, Stopping
from lenbeam.errors import OptionError
from lenbeam.length.policies import choose_policy
from lenbeam.length.trust import FittedHead
from lenbeam.models.checkpoint import SearchDefaults
from lenbeam.options import USUAL_BEAM, Input, Options, Policy, Tables
from lenbeam.text.dictionary import read_dictionary
from lenbeam.text.glossary import Glossary
from lenbeam.text.glossary_file import open_glossary
from lenbeam.text.readable import Reader
from lenbeam.tokenizers.words import WordTokenizer
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.quality.spelling import Speller

# In tokens. Models learn from single sentences, and leave out parts of anything far longer.
LONGEST_SENTENCE = 128


class LengthRules(NamedTuple):
    """The caller's rules on length, or else the model's own."""

    policy: Policy
    min_length: int
    max_length: int | None
    no_repeat_ngram: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """How one model treats the sentences of a call.

    Attributes:
        dictionary: If there is one, even an empty one, unknown words are replaced.
        reader: Without one, a segment goes to the model as it is, and the model's word is final.
    """

    pipeline: Pipeline
    options: Options
    beam: int
    lengths: LengthRules
    pruning: Pruning
    dictionary: Mapping[str, str] | None
    allows_unknown: bool
    reader: Reader | None
    speller: Speller | None
    glossary: Glossary | None
    _tables: dict[tuple[int, int], Tables] = field(default_factory=dict, init=False)

    @classmethod
    @shutdown.postponed()  # It may call the tokenizer.
    def resolve(cls, pipeline: Pipeline, options: Options, source: str | None = None) -> Self:
        """Raises OptionError if the model cannot do what the options ask.

        `source` is the language of the caller's text, if another model reads that first.
        """
        lengths = _length_rules(pipeline, options)
        dictionary = _dictionary(pipeline, options)
        if (dictionary is not None or options.attention) and not pipeline.spec.attends():
            raise OptionError("this model has no attention")
        allows_unknown = options.allow_unknown or dictionary is not None

        handles_text = options.split and not pipeline.search_defaults
        if options.format != "text" and not handles_text:
            raise _needs_text_handling(f"the format {options.format}")
        if options.glossary is not None and not handles_text:
            raise _needs_text_handling("a glossary")
        glossary = None
        if options.glossary:
            languages = source or pipeline.source_language, pipeline.target_language
            glossary = open_glossary(options.glossary, languages)
        if options.alignment and not pipeline.spec.attends():
            raise OptionError("this model has no attention, and so no alignment")

        is_fast = (options.preset or pipeline.profile.preset) == "fast"
        is_greedy = is_fast and pipeline.profile.is_greedy and not _needs_a_beam(options)
        beam = options.beam or (1 if is_greedy else USUAL_BEAM)
        return cls(
            pipeline=pipeline,
            options=options,
            beam=beam,
            lengths=lengths,
            pruning=_pruning(pipeline, options, beam) if is_fast else Pruning(),
            dictionary=dictionary,
            allows_unknown=allows_unknown,
            reader=pipeline.reader if handles_text else None,
            speller=pipeline.speller if handles_text and not allows_unknown else None,
            glossary=glossary,
        )

    @functools.cached_property
    def heads(self) -> tuple[int, ...]:
        """The heads whose attention each search keeps."""
        if not (self.reader or self.options.alignment):
            return ()
        heads = self.pipeline.heads
        return heads.numbers if heads else ()

    @functools.cached_property
    def sentence_room(self) -> int:
        """The most tokens of its own that a sentence may have, before it is cut into parts."""
        room = self.pipeline.spec.max_source - self.pipeline.codec.overhead()
        return max(min(room, LONGEST_SENTENCE), 1)

    @functools.cached_property
    def lost_tokens(self) -> frozenset[int | None]:
        """If a source's text has one of these, the model cannot read all of it."""
        spec = self.pipeline.spec
        codec = self.pipeline.codec
        # Text such as "</s>" is read as the special token.
        special = frozenset([spec.pad, spec.eos, *codec.frame.hidden])
        return special | {codec.tokenizer.source_unknown} if self.dictionary is None else special

    @functools.cached_property
    def prefix(self) -> Prefix:
        return Prefix(self.pipeline.codec.frame.forced)

    @functools.cached_property
    def stopping(self) -> Stopping:
        return Stopping(narrows=self.pipeline.spec.narrowing_beam)

    @functools.cached_property
    def bans(self) -> Bans:
        banned = self.pipeline.banned(allows_unknown=self.allows_unknown)
        return Bans(banned, self.lengths.no_repeat_ngram)

    def tables(self, size: int, cap: int) -> Tables:
        """Returns the length policy's tables for a source of that size. Sentences share them."""
        if (size, cap) not in self._tables:
            policy = self.lengths.policy.for_source(size)
            self._tables[size, cap] = policy.tables(cap, min_length=self.lengths.min_length)
        return self._tables[size, cap]

    @functools.cached_property
    def _aligning(self) -> "Settings":
        return replace(self, options=replace(self.options, alignment=True))

    @functools.cached_property
    def _with_a_beam(self) -> "Settings":
        return replace(self, beam=USUAL_BEAM)

    @functools.cached_property
    def without_target_lengths(self) -> "Settings":
        options = replace(self.options, target_lengths=None, length="auto")
        return replace(self, options=options, lengths=_length_rules(self.pipeline, options))

    def for_input(self, given: Input) -> "Settings":
        """Returns these settings with an alignment or a budget's beam, if the input needs one.

        All such inputs get the same object, and so share their repeated sentences.
        """
        if given.pieces and not self.reader:
            raise _needs_text_handling(
                "a file with inline markup, unless it is read as --format text,"
            )
        if given.max_chars is not None and self.options.beam is None and self.beam < USUAL_BEAM:
            return self._with_a_beam.for_input(given)
        return self._aligning if given.aligned and not self.options.alignment else self


def _needs_text_handling(feature: str) -> OptionError:
    return OptionError(
        f"{feature} needs text handling, which split=False and a summariser switch off"
    )


def _dictionary(pipeline: Pipeline, options: Options) -> Mapping[str, str] | None:
    if options.replace_unknown is False:
        return None
    dictionary: Mapping[str, str] = {}
    if isinstance(options.replace_unknown, Path):
        dictionary = read_dictionary(options.replace_unknown)
    elif isinstance(options.replace_unknown, Mapping):
        dictionary = options.replace_unknown
    if not isinstance(pipeline.codec.tokenizer, WordTokenizer):
        raise OptionError("replacing unknown words needs a model with a vocabulary of words")
    return dictionary


def _needs_a_beam(options: Options) -> bool:
    """A list of translations does, and so does all that chooses among their lengths."""
    steers_length = options.length not in ("auto", "none") or options.target_lengths is not None
    return options.n_best > 1 or steers_length or options.isometric or bool(options.min_length)


def _pruning(pipeline: Pipeline, options: Options, beam: int) -> Pruning:
    if options.sampling:
        return Pruning()
    uses_sketch = pipeline.has_sketch and not pipeline.has_shortlist
    return FAST._replace(
        # A list of translations needs the hypotheses that pruning would drop.
        margin=FAST.margin if options.n_best == 1 else 0,
        rescored=max(FAST.rescored, 2 * beam) if uses_sketch else 0,
        listed=pipeline.has_shortlist,
    )


def _length_rules(pipeline: Pipeline, options: Options) -> LengthRules:
    defaults = pipeline.search_defaults or SearchDefaults()
    policy = _policy(pipeline, options, defaults.power)
    limit = pipeline.spec.max_target
    min_length = options.min_length
    max_length = options.max_length
    if max_length:
        check_count("max_length", max_length, limit, " (the model's limit)")
    if min_length:
        check_count("min_length", min_length, limit, " (the model's limit)")
    if max_length and max_length <= len(pipeline.codec.frame.forced):
        raise OptionError("max_length must be 2 or more: this model's first token is a tag")
    # The model's own limits give way to the caller's.
    if not max_length and defaults.max_length:
        max_length = max(defaults.max_length, min_length or 1)
    if not min_length:
        min_length = min(defaults.min_length, max_length or limit)
    return LengthRules(policy, min_length, max_length, defaults.no_repeat_ngram)


def _policy(pipeline: Pipeline, options: Options, power: float) -> Policy:
    lengths_given = options.target_lengths is not None
    length = options.length
    if length == "auto" and options.sampling and not lengths_given:
        length = "none"  # A sample follows the model's own distribution.
    trust = pipeline.head.trust if isinstance(pipeline.head, FittedHead) else None
    return choose_policy(
        length,
        pipeline.alpha,
        pipeline.counts,
        lengths_given=lengths_given,
        trust=trust,
        power=power,
    )
