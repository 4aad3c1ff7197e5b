#include "engine/length_head.h"

namespace lenbeam {
namespace {

constexpr float kLogSqrtTwoPi = 0.91893853f;
constexpr float kLowestScore = -20;
constexpr float kLongestLength = 1e6f;

float softplus(float x) { return std::max(x, 0.0f) + std::log1p(std::exp(-std::abs(x))); }

}  // namespace

LengthHead::LengthHead(const Kernels& kernels, const HeadWeights& weights)
    : kernels_(kernels),
      weights_(weights),
      hidden_(weights.join->outputs),
      amounts_(1),
      pooled_(kPoolWindows * kConvChannels),
      joined_(2 * kLengthClasses),
      scores_(kLengthClasses) {}

void LengthHead::run(Rows features, const std::vector<int>& starts, Scratch& scratch) {
  lengths.resize(starts.size() - 1);
  scores = scores_.rows(lengths.size());
  const Rows hidden = hidden_.rows(features.count);
  kernels_.linear(*weights_.join, features, Epilogue::kRelu, hidden, scratch);
  if (weights_.conv)
    classify(hidden, starts, scratch);
  else
    add_up(hidden, starts, scratch);
  for (float& length : lengths) length = std::clamp(std::nearbyint(length), 1.0f, kLongestLength);
}

void LengthHead::add_up(Rows hidden, const std::vector<int>& starts, Scratch& scratch) {
  const Rows amounts = amounts_.rows(hidden.count);
  kernels_.linear(*weights_.amount, hidden, Epilogue::kStore, amounts, scratch);
  const float log_spread = weights_.log_spread, spread = std::exp(log_spread);
  for (int i = 0; i < scores.count; ++i) {
    lengths[i] = 0;
    for (int row = starts[i]; row < starts[i + 1]; ++row) lengths[i] += softplus(amounts[row][0]);
    const float log_median = std::log(lengths[i]);
    scores[i][0] = kLowestScore;
    for (int length = 1; length < kLengthClasses; ++length) {
      const float log_length = std::log(float(length)), z = (log_length - log_median) / spread;
      scores[i][length] =
          std::max(-0.5f * z * z - log_length - log_spread - kLogSqrtTwoPi, kLowestScore);
    }
  }
}

void LengthHead::classify(Rows hidden, const std::vector<int>& starts, Scratch& scratch) {
  const Rows pooled = pooled_.rows(scores.count), joined = joined_.rows(scores.count);
  const auto size = [&](int i) { return starts[i + 1] - starts[i]; };
  for (int i = 0; i < scores.count; ++i)
    kernels_.conv_pool(*weights_.conv, hidden.slice(starts[i], size(i)), kPoolWindow,
                       {pooled[i], kPoolWindows, kConvChannels}, scratch);
  kernels_.linear(*weights_.pooled, pooled, Epilogue::kStore, joined, scratch);
  for (int i = 0; i < scores.count; ++i)
    std::copy_n((*weights_.by_source_length)[std::min(size(i), kHeadPositions)], kLengthClasses,
                joined[i] + kLengthClasses);
  kernels_.linear(*weights_.out, joined, Epilogue::kStore, scores, scratch);
  for (int i = 0; i < scores.count; ++i) {
    const float* best = std::max_element(scores[i], scores[i] + kLengthClasses);
    lengths[i] = size(i) > kHeadPositions ? weights_.ratio * size(i) : best - scores[i];
    if (std::isnan(*best)) lengths[i] = NAN;
  }
}

}  // namespace lenbeam
