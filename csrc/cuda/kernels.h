// The CUDA kernels, as the host calls them. Each queues its work on `stream` and returns, so a CUDA
// graph can capture it. They throw std::runtime_error if a launch fails.
#pragma once

#include "search/slots.h"

namespace lenbeam::cuda {

enum class Element { kFloat32, kFloat16, kBfloat16 };

// Whether the driver and the current device can run this build.
bool usable();

// Rows of logits start on 16 bytes, and are padded to a multiple of 8 values. `candidates` is room
// for [sentence][2][beam][most_choices(beam) + 1].
void search_step(const SlotStep& step, Element element, Candidate* candidates, void* stream);

struct ConvPool {
  const void* x;         // [sentence][positions][width]
  const int64_t* sizes;  // [sentence]
  const void* filters;   // [tap][width][channel]
  const float* bias;     // [channel]
  void* pooled;          // [sentence][window][channel]
  int sentences, positions, width, channels;
};

void conv_pool(const ConvPool& problem, Element element, void* stream);

}  // namespace lenbeam::cuda
