// What the encoder leaves of a source, and the place where a window of audio keeps that.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "cpu/kernels.h"

namespace lenbeam {

// Cross-attention's keys and values, for each layer: small pieces leave fewer holes in the heap.
using Memories = std::vector<Buffer<uint8_t>>;

// Keeps the memory of the last window that was let go, for the next. A window takes tens of
// megabytes, and the system would clear each fresh page while the whole team waits.
class SpareMemories : public std::enable_shared_from_this<SpareMemories> {
 public:
  ~SpareMemories() { delete spare_.load(); }

  std::shared_ptr<Memories> take() {
    Memories* spare = spare_.exchange(nullptr);
    const auto give_back = [owner = weak_from_this()](Memories* used) {
      const std::shared_ptr<SpareMemories> alive = owner.lock();
      delete (alive ? alive->spare_.exchange(used) : used);
    };
    return {spare ? spare : new Memories, give_back};
  }

 private:
  std::atomic<Memories*> spare_ = nullptr;
};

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
