// One search step of the torch back end, whose state lies in tensors that Python owns.
// lenbeam/backends/torch/state.py makes them. The CPU and the CUDA builds both compile this.
#pragma once

#include <cstdint>

#include "search/beam.h"

namespace lenbeam {

// A sentence keeps its "slot" in the state for as long as it is searched.
struct SlotStep {
  const void* logits;  // [sentence][hypothesis][stride]
  int64_t stride;
  int vocabulary;
  const int64_t* slots;  // [sentence]
  int sentences;
  Beam* beams;            // [slot]
  Link* links;            // [slot][capacity + 1][beam]. Row 0 holds the start token.
  const float* tables;    // [slot][EOS bonus, scale, offset][capacity]
  const uint8_t* banned;  // [token], padded to a multiple of 8. EOS is marked too.
  int beam, capacity, eos;

  constexpr float policy(int64_t slot, int table) const {
    return tables[(slot * 3 + table) * capacity + beams[slot].length];
  }
  constexpr float eos_bonus(int64_t slot) const { return policy(slot, 0); }

  constexpr void advance(int64_t slot, const Candidate* candidates, int count) const {
    Link* row = links + (slot * (capacity + 1) + beams[slot].length + 1) * beam;
    beams[slot].advance(candidates, count, eos, policy(slot, 1), policy(slot, 2), row);
  }

  constexpr void fail(int64_t slot) const {
    beams[slot].live = 0;
    beams[slot].failed = true;
  }
};

}  // namespace lenbeam
