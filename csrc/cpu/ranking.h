// The best few dozen tokens of a row of the sketch's logits, in no order.
#pragma once

#include <vector>

namespace lenbeam {

class Ranking {
 public:
  void reset(int keep);
  // At most kMaxLanes logits. The kernel calls it for those vectors that pass `threshold`.
  void add(const float* logits, int first_token, int count);
  void append_best(std::vector<int>& tokens);

  float threshold;  // It rises only now and then, when the list is cut down.

 private:
  struct Entry {
    float logit;
    int token;
  };

  void cut();

  int keep_, size_;
  std::vector<Entry> entries_;
};

}  // namespace lenbeam
