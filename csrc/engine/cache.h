// The decoder's cache of keys and values: a tree of slots, one for each position of each
// hypothesis. Hypotheses share their common ancestors, so reordering a beam moves pointers and
// never a value.
#pragma once

#include <deque>
#include <vector>

#include "cpu/buffer.h"

namespace lenbeam {

struct Slot {
  uint8_t* data;  // [layer][key, value][head][width]
  Slot* parent;
  int references;  // Children, and hypotheses that end here.
};

// One thread's slots. It grows to the most that were ever in use at once.
class Cache {
 public:
  // The extra cache line spreads one layer's keys over the processor's cache sets.
  explicit Cache(size_t slot_bytes)
      : stride_(round_up<size_t>(slot_bytes, kCacheLine) + kCacheLine) {}

  // A new slot after `parent`, which may be null. The caller holds one reference to it.
  Slot* extend(Slot* parent) {
    if (!free_) grow();
    Slot* slot = free_;
    free_ = slot->parent;
    *slot = {slot->data, parent, 1};
    if (parent) ++parent->references;
    return slot;
  }

  // Gives up one reference, and frees the branch that only it kept.
  void release(Slot* slot) {
    while (slot && --slot->references == 0) {
      Slot* parent = slot->parent;
      slot->parent = free_;
      free_ = slot;
      slot = parent;
    }
  }

 private:
  void grow() {
    const size_t bytes = round_up(stride_, kHugePage);
    uint8_t* data = blocks_.emplace_back().reserve(bytes);
    for (size_t i = bytes / stride_; i-- > 0;)
      free_ = &slots_.emplace_back(Slot{data + i * stride_, free_, 0});
  }

  size_t stride_;
  std::vector<Buffer<uint8_t>> blocks_;
  std::deque<Slot> slots_;
  Slot* free_ = nullptr;  // A list, linked through `parent`.
};

}  // namespace lenbeam
