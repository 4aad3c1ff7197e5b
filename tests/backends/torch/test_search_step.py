"""Each search kernel on given logits, against the reference's search on the same logits."""

from dataclasses import replace

import pytest
import torch

from lenbeam.backends import Answer
from lenbeam.backends.reference.search import beam_search
from lenbeam.backends.requests import Bans
from lenbeam.backends.torch.fused import proofs
from lenbeam.length import Predicted
from tests.support.networks.models import EOS, PAD, assert_same_results, request

CAP = 3


def search(fused, device, logits, requests):
    return proofs.search_given(fused.search_step, device, logits, requests)


def assert_matches(fused, device, logits, banned=(PAD,), **options):
    beam = logits.shape[2]
    asked = request([5], beam=beam, n_best=2 * beam, cap=CAP, **options)
    asked = replace(asked, bans=Bans(banned))
    found = search(fused, device, logits, [asked] * len(logits))
    wanted = [
        beam_search(proofs.GivenLogits(), each.float(), asked, asked.target_length or 1, EOS)
        for each in logits
    ]
    assert_same_results(*([Answer(each, None) for each in side] for side in (found, wanted)))
    return wanted


def random_logits(sentences, beam, vocabulary):
    torch.manual_seed(beam)
    return 3 * torch.randn(sentences, CAP, beam, vocabulary)


@pytest.mark.parametrize("beam", [1, 4, 9])
def test_beams(fused, device, beam):
    logits = random_logits(2, beam, 203)
    logits[0, :, :, EOS] += 9
    found = assert_matches(fused, device, logits, policy=Predicted(2), length=2)
    assert {each.capped for hypotheses in found for each in hypotheses} == {False, True}


def test_a_vocabulary_of_several_blocks_in_each_precision(fused, device, dtype):
    logits = random_logits(1, 4, 9001).to(dtype)
    logits[:, :, :, -1] += 8
    banned = (PAD, int(logits[0, 0, 0].argmax()))
    assert_matches(fused, device, logits, banned)


def test_the_best_tokens_all_with_one_thread(fused, device):
    """In the CUDA kernel a thread has 8 tokens in each 2,048."""
    logits = random_logits(1, 4, 70_000)
    logits[:, :, :, [16, 17, 2064, 67_600]] += 30
    assert_matches(fused, device, logits)


def test_the_widest_beam_on_fewer_tokens_than_it_holds(fused, device):
    assert_matches(fused, device, random_logits(1, 64, 5))


@pytest.mark.parametrize("beam", [1, 5])
def test_ties_go_to_the_lower_hypothesis_and_then_the_lower_token(fused, device, beam):
    logits = torch.zeros(1, CAP, beam, 4500)
    logits[:, :, :, [4400, 7]] = 1
    logits[:, :, :, [EOS, 9]] = -0.0
    assert_matches(fused, device, logits)


def test_the_bonus_lifts_eos_from_the_last_rank(fused, device):
    logits = random_logits(1, 2, 203)
    logits[:, :, :, EOS] = -30
    ((best, *_),) = assert_matches(fused, device, logits, policy=Predicted(100), length=1)
    assert (len(best.tokens), best.capped) == (1, False)


def test_rows_that_are_all_banned(fused, device):
    logits = random_logits(1, 4, 50)
    everything = tuple(token for token in range(50) if token != EOS)
    assert assert_matches(fused, device, logits, everything, min_length=2) == [[]]
    assert len(assert_matches(fused, device, logits, everything)[0]) == 1
    logits[0, 1, 0, 1:] = -torch.inf  # All of one row's probability is on the banned token.
    assert_matches(fused, device, logits)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # From numpy, in Triton's interpreter.
@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_logits_that_give_no_distribution_fail_their_own_sentence(fused, device, value):
    logits = random_logits(2, 2, 203)
    logits[0, 1, 1, slice(None) if value < 0 else 100] = value
    logits[1, 0, 1] = value  # No hypothesis is in this row yet.
    broken, whole = search(fused, device, logits, [request([5], beam=2, cap=CAP, min_length=3)] * 2)
    assert broken is None
    assert whole


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_rule_as_the_check_at_first_contact_tries_it(fused, device):
    proofs.search_step(fused.search_step, device, torch.float16)
