// What one of the pool's threads computes with.
#pragma once

#include <functional>

#include "engine/stages.h"
#include "engine/team.h"

namespace lenbeam {

struct Worker {
  static constexpr int kRowRun = 4;
  static constexpr int kManyRowsEach = 96, kManyRows = 1024;

  Team team;
  StageClock clock;
  Scratch scratch;
  // It may run other batches, which use the scratch memory too.
  std::function<void()> between_layers;

  template <class Work>
  void share(int count, const Work& work) {
    team.share(count, scratch, work);
  }

  // Calls work(first row, count, scratch) on runs of the rows.
  template <class Work>
  void share_rows(int count, const Work& work) {
    share(ceil_div(count, kRowRun), [&](int first, int end, Scratch& own) {
      work(first * kRowRun, std::min(end * kRowRun, count) - first * kRowRun, own);
    });
  }

  // Of few rows, each member takes some of the outputs, and so streams only its share of the
  // weights. Of many it takes some rows, and quantises only those. Returns all multiply-adds.
  int64_t linear(const Kernels& kernels, const Matrix& matrix, Rows in, Epilogue epilogue,
                 Rows out) {
    std::atomic<int64_t> products = 0;
    if (in.count >= std::min(team.size() * kManyRowsEach, kManyRows)) {
      share_rows(in.count, [&](int first, int count, Scratch& own) {
        products +=
            kernels.linear(matrix, in.slice(first, count), epilogue, out.slice(first, count), own);
      });
      return products;
    }
    share(ceil_div(matrix.outputs, kRowPadding), [&](int first, int end, Scratch& own) {
      const int column = first * kRowPadding;
      products += kernels.linear(matrix.slice(column, end * kRowPadding), in, epilogue,
                                 out.from_column(column), own);
    });
    return products;
  }
};

}  // namespace lenbeam
