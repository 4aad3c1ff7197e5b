// The length head's convolution over time, ReLU and max-pooling, in one pass.
// Its reference is `conv_pool` in lenbeam/length/heads.py.
//
// A block does one pooling window of one sentence, for 64 channels. The ten rows that the window
// sees go through shared memory. A thread has one channel and a quarter of the width, and uses each
// weight that it loads for all eight positions. A window past the sentence's end loads nothing.
#include "cuda/runtime.h"

namespace lenbeam::cuda {
namespace {

// lenbeam/length/spec.py has the same numbers.
constexpr int kPositions = 200, kWindow = 8, kWindows = kPositions / kWindow, kTaps = 3;

constexpr int kChannels = 64, kParts = 4, kThreads = kChannels * kParts;
constexpr int kSeen = kWindow + kTaps - 1;
constexpr int kColumns = 256;  // In shared memory at a time.

template <class T>
__global__ void __launch_bounds__(kThreads) pool_window(ConvPool problem) {
  // A column's ten values are padded to three aligned loads of four.
  alignas(16) __shared__ float seen[kColumns][12];
  __shared__ float partial[kParts][kWindow][kChannels];
  const int thread = threadIdx.x, part = thread / kChannels, lane = thread % kChannels;
  const int channel = blockIdx.z * kChannels + lane, first = blockIdx.y * kWindow - 1;
  const int64_t sentence = blockIdx.x, width = problem.width;
  const int size = problem.sizes[sentence] < kPositions ? problem.sizes[sentence] : kPositions;
  const T* x = static_cast<const T*>(problem.x) + sentence * problem.positions * width;
  const T* filters = static_cast<const T*>(problem.filters) + channel;

  float sums[kWindow] = {};
  for (int start = 0; first < size && start < width; start += kColumns) {
    const int columns = width - start < kColumns ? width - start : kColumns;
    for (int column = thread; column < columns; column += kThreads) {
#pragma unroll
      for (int i = 0; i < kSeen; ++i) {
        const int row = first + i;
        seen[column][i] = row >= 0 && row < size ? float(x[row * width + start + column]) : 0.0f;
      }
    }
    __syncthreads();
#pragma unroll 4
    for (int column = part; channel < problem.channels && column < columns; column += kParts) {
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) {
        const float weight = float(filters[(tap * width + start + column) * problem.channels]);
#pragma unroll
        for (int i = 0; i < kWindow; ++i) sums[i] += weight * seen[column][i + tap];
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kWindow; ++i) partial[part][i][lane] = sums[i];
  __syncthreads();
  if (part != 0 || channel >= problem.channels) return;
  float best = 0;  // A maximum that starts at zero is the ReLU.
  for (int i = 0; i < kWindow; ++i) {
    float y = problem.bias[channel];
    for (int other = 0; other < kParts; ++other) y += partial[other][i][lane];
    if (y > best || y != y) best = y;
  }
  const int64_t place = (sentence * kWindows + blockIdx.y) * problem.channels + channel;
  static_cast<T*>(problem.pooled)[place] = T(best);
}

}  // namespace

void conv_pool(const ConvPool& problem, Element element, void* stream) {
  const dim3 blocks(problem.sentences, kWindows, (problem.channels + kChannels - 1) / kChannels);
  with_type(element, [&](auto value) {
    launch(pool_window<decltype(value)>, blocks, kThreads, stream, problem);
  });
}

}  // namespace lenbeam::cuda
