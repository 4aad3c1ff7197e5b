// What one of the pool's threads computes with.
#pragma once

#include <functional>

#include "engine/stages.h"
#include "engine/team.h"

namespace lenbeam {

struct Worker {
  Team team;
  StageClock clock;
  Scratch scratch;
  // It may run other batches, which use the scratch memory too.
  std::function<void()> between_layers;

  template <class Work>
  void share(int count, const Work& work) {
    team.share(count, scratch, work);
  }

  // Each member takes some of the outputs, and so streams only its share of the weights.
  // Returns the multiply-adds of all.
  int64_t linear(const Kernels& kernels, const Matrix& matrix, Rows in, Epilogue epilogue,
                 Rows out) {
    std::atomic<int64_t> products = 0;
    share(ceil_div(matrix.outputs, kRowPadding), [&](int first, int end, Scratch& own) {
      const int column = first * kRowPadding;
      products += kernels.linear(matrix.slice(column, end * kRowPadding), in, epilogue,
                                 out.from_column(column), own);
    });
    return products;
  }
};

}  // namespace lenbeam
