"""The options of CTranslate2's search, which its Translator and its Whisper share."""

import random
from dataclasses import dataclass
from typing import Any

from lenbeam._native import MAX_BEAM, Stop
from lenbeam._util.checks import check_count, check_number, check_positive
from lenbeam.backends.requests import SearchRequest, Stopping
from lenbeam.compat.samples import Sampler
from lenbeam.errors import OptionError
from lenbeam.options import MAX_SAMPLES, Sampling

UNLIMITED = 1 << 30
# They are accepted only at these values, their defaults.
LACKING = {
    **dict.fromkeys(["coverage_penalty", "prefix_bias_beta", "min_alternative_expansion_prob"], 0),
    **dict.fromkeys(["return_alternatives", "return_logits_vocab"], False),
    **dict.fromkeys(["use_vmap", "flash_attention", "tensor_parallel"], False),
    **dict.fromkeys(["callback", "files"], None),
}


_SEEDS = random.Random()


def set_random_seed(seed: int) -> None:
    _SEEDS.seed(int(seed))


def refuse_lacking(options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name not in LACKING:
            raise TypeError(f"there is no option {name}")
        if value != LACKING[name]:
            raise OptionError(f"lenbeam does not support {name}={value!r:.60}")


@dataclass(kw_only=True)
class SearchOptions:
    beam_size: int
    patience: float = 1
    num_hypotheses: int = 1
    length_penalty: float = 1
    repetition_penalty: float = 1
    no_repeat_ngram_size: int = 0
    sampling_topk: int = 1  # While it is 1, CTranslate2 too does nothing with the next two.
    sampling_topp: float = 1
    sampling_temperature: float = 1

    def check_search(self) -> None:
        """Call it first, once."""
        check_count("beam_size", self.beam_size, MAX_BEAM)
        check_positive("patience", self.patience)
        check_positive("repetition_penalty", self.repetition_penalty)
        check_count("beam_size times patience", self._finishers(), MAX_BEAM)
        self._sampler = self._make_sampler()
        if self._sampler:
            check_count("num_hypotheses", self.num_hypotheses, MAX_SAMPLES)
        else:
            limit = " (beam_size times patience)"
            check_count("num_hypotheses", self.num_hypotheses, self._finishers(), limit)
        check_count("no_repeat_ngram_size", self.no_repeat_ngram_size, UNLIMITED, lowest=0)
        check_number("length_penalty", self.length_penalty, -8, 8)

    def stopping(self) -> Stopping:
        if self.length_penalty:
            return Stopping(Stop.count, self._finishers())
        return Stopping(Stop.best, self._finishers() if self._sampler else self.num_hypotheses)

    def samples_of(self, request: SearchRequest) -> list[SearchRequest]:
        """Returns a request for each sample, or if it does not sample, this one."""
        return self._sampler.requests(request, self.num_hypotheses) if self._sampler else [request]

    def _finishers(self) -> int:
        return int(self.beam_size * self.patience + 0.5) if self.beam_size > 1 else 1

    def _make_sampler(self) -> Sampler | None:
        check_count("sampling_topk", self.sampling_topk, UNLIMITED, lowest=0)
        if self.sampling_topk == 1 or self.sampling_temperature == 0:  # Both mean the best token.
            return None
        if self.beam_size > 1:
            raise OptionError(
                "lenbeam does not support sampling_topk within a beam: pass beam_size=1"
            )
        sampling = Sampling(
            temperature=self.sampling_temperature,
            top_k=self.sampling_topk or None,
            top_p=self.sampling_topp,
            seed=_SEEDS.getrandbits(64),
        )
        return Sampler(sampling)
