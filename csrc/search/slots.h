// One search step of the torch back end, whose state lies in tensors that Python owns.
// lenbeam/backends/torch/state.py makes them. The CPU and the CUDA builds both compile this.
#pragma once

#include <cstdint>

#include "search/bookkeeper.h"

namespace lenbeam {

// What holds for a token. One that is not on the shortlist has no share of the softmax either.
enum TokenMark : uint8_t { kFreeToken, kPenalizedToken, kBannedToken, kUnlistedToken };

// A sentence keeps its "slot" in the state for as long as it is searched.
struct SlotStep {
  const void* logits;    // [sentence][hypothesis][stride]
  const float* shifts;   // [sentence][hypothesis]: what the model took from all of a row's logits.
  const int64_t* slots;  // [sentence]
  Beam* beams;           // [slot]
  const Rules* rules;    // [slot]
  Link* links;           // [slot][capacity + 1][beam]. Row 0 holds the start token.
  const uint8_t* ancestors;    // [slot][beam][capacity]: a hypothesis's place in each row of links.
  const float* tables;         // [slot][EOS bonus, scale, offset, uniform][capacity]
  const int* prefixes;         // [slot][capacity]
  const PhraseToken* phrases;  // [slot][phrase_room]
  // [slot][1 + beam][padded_vocabulary]: the sentence's own, and then scratch for each hypothesis.
  uint8_t* marks;
  const uint8_t* widths;  // [slot][padded_vocabulary]
  int64_t stride;
  int sentences, beam, capacity, phrase_room, vocabulary, padded_vocabulary, eos;

  constexpr Bookkeeper search(int64_t slot) const {
    const float* own = tables + slot * 4 * capacity;
    return {rules[slot],
            beams[slot],
            links + (slot * (capacity + 1) + 1) * beam,
            own,
            own + capacity,
            own + 2 * capacity,
            own + 3 * capacity,
            prefixes + slot * capacity,
            phrases + slot * phrase_room,
            widths + slot * padded_vocabulary,
            eos};
  }

  constexpr uint8_t* marks_of(int64_t slot) const {
    return marks + slot * (1 + beam) * padded_vocabulary;
  }

  constexpr void fail(int64_t slot) const {
    beams[slot].live = 0;
    beams[slot].failed = true;
  }
};

}  // namespace lenbeam
