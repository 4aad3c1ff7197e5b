// A linear layer's weights, packed once for one instruction set's tile.
#pragma once

#include "cpu/buffer.h"

namespace lenbeam {

enum class Precision { kFloat32, kInt8 };

// What a tile asks of the packing.
struct Layout {
  int panel;  // Outputs in one tile. It divides kRowPadding.
  // How many vectors of int8 pair products the tile adds up in 16 bits before it widens them, or 0
  // if it sums in 32 bits throughout. Packing bounds the weights so that those sums cannot
  // overflow.
  int narrow_sums;
  int words = 1;  // How many of an output's lie together.

  // Where a word of a matrix with `depth` words for each output lies, in words.
  size_t place(size_t output, int word, int depth) const {
    return ((output / panel * depth + word / words * words) * panel + output % panel * words) +
           word % words;
  }
};

// y = W x + bias. A "word" is four bytes of one output's weights: one float, or four int8 values.
// Words are stored as [panel][word][output in the panel], so a tile reads them in order.
struct Matrix {
  // `weights` is [outputs][inputs]. `bias` and `balance` may be null. In int8, input i is
  // multiplied by balance[i] and its weights are divided by it, before either is rounded.
  Matrix(const float* weights, int outputs, int inputs, const float* bias, const float* balance,
         Precision precision, Layout layout);
  // With null for `weights` above, this then packs those of `count` outputs from `first` on.
  void set_outputs(const float* weights, int first, int count, Layout layout);
  // A view of the `bytes` from `packed` of another such matrix.
  Matrix(int outputs, int inputs, Precision precision, Layout layout, const void* packed);

  // A view of the outputs from `first`, where a panel must begin, up to `end` or the last.
  Matrix slice(int first, int end) const;

  int outputs, inputs;
  Precision precision;
  int words;     // For each output, with padding.
  size_t bytes;  // Of all the arrays below, which follow each other.
  const uint8_t* packed;
  const float* bias;  // [output]
  // Int8 only.
  const float* scales;   // [output]: the value of one integer step.
  const float* sums;     // [output]: of the integer weights, to take out an input's zero point.
  const float* balance;  // [input]

 private:
  void point_at(const void* data);

  size_t padded_outputs_;
  Buffer<uint8_t> owned_;
};

}  // namespace lenbeam
