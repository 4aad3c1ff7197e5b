// The best few dozen tokens of a row of the sketch's logits. cpu/kernels/sketch.h finds them.
#pragma once

#include <cfloat>
#include <vector>

#include "cpu/buffer.h"

namespace lenbeam {

struct Ranking {
  void reset(int count) {
    threshold = -FLT_MAX;
    keep = count;
    size = 0;
    // The list is cut down once it has doubled, but only after a whole block, and is then padded.
    logits.resize(2 * keep + kRowPadding + 2 * kMaxLanes);
    tokens.resize(logits.size());
  }

  float threshold;  // What a logit must pass to be listed. It rises when the list is cut down.
  int keep, size;
  std::vector<float> logits;
  std::vector<int> tokens;  // In rising order. Of equal logits, the lower token is kept.
};

}  // namespace lenbeam
