// The decoder's cache of keys and values: a tree of nodes, one for each position of each
// hypothesis. Hypotheses share their common ancestors, so reordering a beam moves pointers and
// never a value. With an SSRU, a node holds its cells, and is parted from its ancestors once
// filled.
#pragma once

#include <deque>
#include <vector>

#include "cpu/buffer.h"

namespace lenbeam {

struct Node {
  uint8_t* data;  // [layer][key, value][head][width], or [layer][cell]
  Node* parent;
  int references;  // Children, and hypotheses that end here.
};

// One thread's nodes. It grows to the most that were ever in use at once.
class Cache {
 public:
  // The extra cache line spreads one layer's keys over the processor's cache sets.
  explicit Cache(size_t node_bytes)
      : stride_(round_up<size_t>(node_bytes, kCacheLine) + kCacheLine) {}

  // A new node after `parent`, which may be null. The caller holds one reference to it.
  Node* extend(Node* parent) {
    if (!free_) grow();
    Node* node = free_;
    free_ = node->parent;
    *node = {node->data, parent, 1};
    hold(parent);
    return node;
  }

  // Takes one more reference to a node, which may be null.
  static Node* hold(Node* node) {
    if (node) ++node->references;
    return node;
  }

  // Gives up one reference, and frees the branch that only it kept.
  void release(Node* node) {
    while (node && --node->references == 0) {
      Node* parent = node->parent;
      node->parent = free_;
      free_ = node;
      node = parent;
    }
  }

 private:
  void grow() {
    const size_t bytes = round_up(stride_, kHugePage);
    uint8_t* data = blocks_.emplace_back().reserve(bytes);
    for (size_t i = bytes / stride_; i-- > 0;)
      free_ = &nodes_.emplace_back(Node{data + i * stride_, free_, 0});
  }

  size_t stride_;
  std::vector<Buffer<uint8_t>> blocks_;
  std::deque<Node> nodes_;
  Node* free_ = nullptr;  // A list, linked through `parent`.
};

}  // namespace lenbeam
