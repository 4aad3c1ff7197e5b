// Where a worker's time goes, and how much arithmetic each stage did in it.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace lenbeam {

enum Stage {
  kEncoderMatrices,
  kEncoderAttention,
  kDecoderMatrices,
  kSelfAttention,
  kCrossAttention,
  kVocabulary,
  kRest,
  kStageCount,
};

constexpr const char* kStageNames[kStageCount] = {
    "encoder matrices", "encoder attention", "decoder matrices", "self-attention",
    "cross-attention",  "vocabulary",        "the rest"};

// One thread writes, and any may read.
class StageClock {
 public:
  void start() { last_ = std::chrono::steady_clock::now(); }

  // Gives the time since the last call to `stage`.
  void lap(Stage stage, int64_t products = 0) {
    const auto before = last_;
    start();
    nanoseconds[stage].fetch_add(std::chrono::nanoseconds(last_ - before).count(),
                                 std::memory_order_relaxed);
    multiply_adds[stage].fetch_add(products, std::memory_order_relaxed);
  }

  std::atomic<int64_t> nanoseconds[kStageCount] = {}, multiply_adds[kStageCount] = {};

 private:
  std::chrono::steady_clock::time_point last_;
};

}  // namespace lenbeam
