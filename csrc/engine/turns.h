// Whose turn it is, among numbered things that wait. The oldest and the smallest alternate, so a
// small one waits little, and none waits for ever. The pool's queues order their jobs by this, and
// lenbeam/driver its calls.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

namespace lenbeam {

class Turns {
 public:
  // A lower number is older. Changing the size of one that already waits allocates nothing.
  void set(int64_t number, size_t size) {
    if (const auto known = sizes_.find(number); known != sizes_.end()) {
      auto node = by_size_.extract({known->second, number});
      node.value().first = known->second = size;
      by_size_.insert(std::move(node));
      return;
    }
    std::set<Entry> added = {{size, number}};  // So that a failure to allocate changes nothing.
    sizes_.emplace(number, size);
    by_size_.merge(added);
  }

  void remove(int64_t number) {
    if (const auto node = sizes_.extract(number)) by_size_.erase({node.mapped(), number});
  }

  // The one whose turn it is, if any waits.
  std::optional<int64_t> current() const {
    if (sizes_.empty()) return std::nullopt;
    return is_smallests_turn_ ? by_size_.begin()->second : sizes_.begin()->first;
  }

  void end_turn() { is_smallests_turn_ = !is_smallests_turn_; }

 private:
  using Entry = std::pair<size_t, int64_t>;  // A size and a number.

  std::map<int64_t, size_t> sizes_;
  std::set<Entry> by_size_;
  bool is_smallests_turn_ = false;
};

}  // namespace lenbeam
