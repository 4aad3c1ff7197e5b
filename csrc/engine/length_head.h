// Predicts each sentence's target length from the encoder pass that its translation needs anyway.
// Its reference is lenbeam/length/heads.py.
#pragma once

#include "engine/model.h"

namespace lenbeam {

// Holds one thread's activations.
class LengthHead {
 public:
  LengthHead(const Kernels& kernels, const HeadWeights& weights);

  // A row of `features` is a source position's encoder output and then its embedding. Sentence i
  // has the rows from starts[i] up to starts[i + 1].
  void run(Rows features, const std::vector<int>& starts, Scratch& scratch);

  // For each sentence. A length is a whole number from 1 up, or NaN if the model is broken.
  std::vector<float> lengths;
  Rows scores;  // kLengthClasses of them.

 private:
  void add_up(Rows hidden, const std::vector<int>& starts, Scratch& scratch);
  void classify(Rows hidden, const std::vector<int>& starts, Scratch& scratch);

  const Kernels& kernels_;
  const HeadWeights& weights_;
  RowBuffer hidden_, amounts_, pooled_, joined_, scores_;
};

}  // namespace lenbeam
