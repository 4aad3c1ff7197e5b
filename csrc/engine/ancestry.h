// The nodes that the rows of a step attend to. Rows of one sentence share most of their ancestors,
// so they go in groups that list those once.
#pragma once

#include "cpu/kernels.h"
#include "engine/cache.h"

namespace lenbeam {

class Ancestry {
 public:
  struct Group {
    int first, count;  // Of its rows.
    Kin kin;
    Nodes ahead;  // All those of the next group.
  };

  // Each row has a node and a position. `first_rows` has each sentence's, and then the end.
  template <class Row>
  void trace(const std::vector<Row>& rows, const std::vector<int>& first_rows) {
    size_t most = 0;
    for (const Row& row : rows) most += row.position + 1;
    nodes_.resize(most);
    uint8_t** next = nodes_.data();
    groups.clear();
    for (size_t sentence = 1; sentence < first_rows.size(); ++sentence) {
      const int end = first_rows[sentence];
      for (int first = first_rows[sentence - 1]; first < end; first += kQueryTile)
        next = add_group(&rows[first], first, std::min(kQueryTile, end - first), next);
    }
  }

  std::vector<Group> groups;

 private:
  template <class Row>
  uint8_t** add_group(const Row* rows, int first, int count, uint8_t** const start) {
    const Node* common = rows[0].node;
    int shared = rows[0].position + 1;
    for (int i = 1; i < count; ++i) {
      const Node* other = rows[i].node;
      for (int length = rows[i].position + 1; length > shared; --length) other = other->parent;
      for (; other != common; other = other->parent, --shared) common = common->parent;
    }
    uint8_t** next = start;
    const auto list = [&](const Node* last, int length) {
      for (int i = length; i--; last = last->parent) next[i] = last->data;
      next += length;
      return Nodes{next - length, length};
    };
    Kin kin = {list(common, shared), {}};
    for (int i = 0; i < count; ++i) kin.own[i] = list(rows[i].node, rows[i].position + 1 - shared);
    if (!groups.empty()) groups.back().ahead = {start, int(next - start)};
    groups.push_back({first, count, kin, {}});
    return next;
  }

  std::vector<uint8_t*> nodes_;
};

}  // namespace lenbeam
