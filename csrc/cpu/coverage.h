// The arithmetic of the check for invented and omitted text, which every translation goes through.
// lenbeam/translate/quality/coverage.py says what the limits mean, and acts on the result.
#pragma once

#include <string_view>
#include <vector>

namespace lenbeam {

struct CoverageLimits {
  double unaligned, aligned, longest_run, large_part;
  int fewest_letters;
};

// The source or the translation.
struct CoveredSide {
  std::string_view letters;    // A byte for each token, which counts them.
  std::vector<double> shares;  // Each token's most attention, over the heads' strength.
  int first = 0, end = 0;      // The tokens that are suspect.
};

// `weights` is [target token][source token], with `stride` floats from one row to the next.
void measure_coverage(const float* weights, int rows, int columns, int stride, float strength,
                      const CoverageLimits& limits, CoveredSide& source, CoveredSide& target);

}  // namespace lenbeam
