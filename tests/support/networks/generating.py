"""Inputs and options for transformers' `generate`."""

import torch

from tests.support.networks import families

SCORED = {"return_dict_in_generate": True, "output_scores": True}


def batch(folder, name, count=4, seed=0, **options):
    texts = families.sentences(count, seed)
    return families.open_tokenizer(folder, name)(
        texts, padding=True, return_tensors="pt", **options
    )


def random_options(chance, common, count):
    """`common` are tokens that the model likes, so that banning them matters."""
    beams = chance.choice([1, 1, 2, 3, 5])
    longest = chance.choice([6, 12, 30])
    choices = {
        chance.choice(["min_length", "min_new_tokens"]): chance.randint(0, 5),
        "forced_bos_token_id": chance.choice([None, *common]),
        "forced_eos_token_id": None,
        "no_repeat_ngram_size": chance.randint(1, 3),
        "repetition_penalty": chance.choice([0.7, 1.3, 2.5]),
        "bad_words_ids": [chance.choices(common, k=chance.randint(1, 3)) for _ in range(4)],
        "suppress_tokens": chance.sample(common, 2),
        "renormalize_logits": True,
        "decoder_input_ids": torch.tensor([chance.choices(common, k=2) for _ in range(count)]),
    }
    if beams > 1:
        choices |= {
            "length_penalty": chance.choice([-0.5, 0.0, 0.6, 2.0]),
            "early_stopping": chance.choice([True, "never"]),
            "num_return_sequences": chance.randint(1, beams),
        }
    options = {name: value for name, value in choices.items() if chance.random() < 0.45}
    if options.get("forced_bos_token_id") in options.get("suppress_tokens", ()):
        del options["suppress_tokens"]
    options |= {"num_beams": beams, chance.choice(["max_length", "max_new_tokens"]): longest}
    return options | (SCORED if beams > 1 else {"return_dict_in_generate": True})
