#include "cpu/coverage.h"

#include <algorithm>
#include <cstdint>

namespace lenbeam {
namespace {

int letters_in(std::string_view letters) {
  int sum = 0;
  for (const uint8_t count : letters) sum += count;
  return sum;
}

int tokens_of(const CoveredSide& side) { return std::min(side.shares.size(), side.letters.size()); }

// Each token counts by its letters.
double mean_share(const CoveredSide& side) {
  double sum = 0;
  for (int token = 0; token < tokens_of(side); ++token)
    sum += side.shares[token] * uint8_t(side.letters[token]);
  return sum / std::max(letters_in(side.letters), 1);
}

// Finds the worst run of unaligned tokens, unless that is too short to matter.
void find_unaligned_run(CoveredSide& side, const CoverageLimits& limits) {
  double worst = 0, total = 0;
  int start = 0, first = 0, end = 0;
  for (int token = 0; token < tokens_of(side); ++token) {
    const double share = std::min(side.shares[token], limits.aligned);
    total += uint8_t(side.letters[token]) * (1 - share / limits.unaligned);
    if (total <= 0) {
      total = 0;
      start = token + 1;
    } else if (total > worst) {
      worst = total;
      first = start;
      end = token + 1;
    }
  }
  const double large_part =
      std::max<double>(limits.large_part * letters_in(side.letters), limits.fewest_letters);
  const int run_letters = letters_in(side.letters.substr(first, end - first));
  if (worst > limits.longest_run || run_letters >= large_part) {
    side.first = first;
    side.end = end;
  }
}

}  // namespace

void measure_coverage(const float* weights, int rows, int columns, int stride, float strength,
                      const CoverageLimits& limits, CoveredSide& source, CoveredSide& target) {
  std::vector<float> most_received(columns);
  target.shares.reserve(rows);
  for (int row = 0; row < rows; ++row, weights += stride) {
    float most_given = 0;
    for (int column = 0; column < columns; ++column) {
      most_received[column] = std::max(most_received[column], weights[column]);
      most_given = std::max(most_given, weights[column]);
    }
    target.shares.push_back(most_given / strength);
  }
  source.shares.reserve(columns);
  for (const float weight : most_received) source.shares.push_back(weight / strength);

  const bool are_unrelated = mean_share(source) < limits.unaligned &&
                             mean_share(target) < limits.unaligned &&
                             letters_in(source.letters) >= limits.fewest_letters;
  for (CoveredSide* side : {&source, &target}) {
    if (are_unrelated)
      side->end = side->shares.size();
    else
      find_unaligned_run(*side, limits);
  }
}

}  // namespace lenbeam
