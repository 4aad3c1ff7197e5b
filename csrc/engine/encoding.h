// What the encoder leaves of a source, and the place where a window of audio keeps that.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "cpu/kernels.h"

namespace lenbeam {

// Cross-attention's keys and values, for each layer: small pieces leave fewer holes in the heap.
using Memories = std::vector<Buffer<uint8_t>>;

// All requests on one window share this, from any thread. It holds what one model made of it.
// Requests that begin together may each encode the window, which gives them the same bits.
class Encoding {
 public:
  // Null unless the model with that number left them.
  std::shared_ptr<const Memories> find(uint64_t model) {
    std::lock_guard lock(mutex_);
    return model == model_ ? memories_ : nullptr;
  }

  void keep(uint64_t model, std::shared_ptr<const Memories> memories) {
    std::lock_guard lock(mutex_);
    model_ = model;
    memories_ = std::move(memories);
  }

 private:
  std::mutex mutex_;
  uint64_t model_ = 0;
  std::shared_ptr<const Memories> memories_;
};

}  // namespace lenbeam
