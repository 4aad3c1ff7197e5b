"""Departures from lenbeam's own search, with which the look-alikes match their originals."""

from dataclasses import dataclass

from lenbeam._native import Stop


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The reference and the native engine have all. The torch back end has `no_repeat_ngram`."""

    # Edits to a hypothesis's next token, by the tokens that it has so far.
    no_repeat_ngram: int = 0
    banned_sequences: tuple[tuple[int, ...], ...] = ()
    repetition_penalty: float = 1.0  # Multiplies a negative value, and divides a positive one.
    sees_start: bool = True  # Whether the start token counts among them.
    # These edits and all bans come after the softmax, unless they are on the logits.
    on_logits: bool = False
    renormalize: bool = False  # A second softmax, after them.

    # Each but `own` waits for `finishers` finished hypotheses, by default the beam's size. `count`
    # then stops. `best` also waits until EOS has been the best candidate. `bound` also waits until
    # the best live sum, times `bound_scale` or else the policy's present scale, beats no finisher.
    # At the cap, each but `own` finishes the first B candidates, with EOS or not.
    stop: Stop = Stop.own
    finishers: int = 0
    bound_scale: float = 0.0

    forced_eos: bool = False  # At the cap, at no cost.
    # On the step after the forced tokens, an EOS that is not the best candidate keeps its rank,
    # but becomes the token 0 with a hopeless score.
    wary_after_forced: bool = False
    # Whether forced tokens cost their log-probability among those not banned, or nothing.
    scores_forced: bool = False
    traced: bool = False  # For a beam of 1: the native engine reports each token as it comes.
