#include "cpu/matrix.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace lenbeam {
namespace {

constexpr int kLargestWeight = 127;
// Activations reach 255, and 255 * 128 is the last such product that fits 16 bits.
constexpr int kLargestNarrowSum = 128;

// Calls `visit` with the first input of each group whose products share a 16-bit sum: the same
// half of `words` consecutive words.
template <class Visit>
void for_each_narrow_group(size_t inputs, int words, Visit visit) {
  for (size_t first = 0; words && first < inputs; first += 4 * words) {
    visit(first);
    visit(first + 2);
  }
}

float* own(const float* array) { return const_cast<float*>(array); }

// Where member `i` of such a group lies, from the group's first input.
int member(int i) { return i / 2 * 4 + i % 2; }

// The larger of a group's positive total and its negative total, with its sign.
template <class T>
T signed_reach(const T* group, int words) {
  T total = 0, magnitude = 0;
  for (int i = 0; i < 2 * words; ++i) {
    total += group[member(i)];
    magnitude += std::abs(group[member(i)]);
  }
  return (total < 0 ? total - magnitude : total + magnitude) / 2;
}

// Rounds one output's weights and returns their scale, which is NaN if any is not finite.
float quantize(const std::vector<float>& weights, int narrow_sums, std::vector<int>& levels) {
  float largest = 0;
  bool finite = true;
  for (float weight : weights) {
    largest = std::max(largest, std::abs(weight));
    finite &= std::isfinite(weight);
  }
  float scale = largest / kLargestWeight;
  for_each_narrow_group(weights.size(), narrow_sums, [&](size_t first) {
    scale =
        std::max(scale, std::abs(signed_reach(&weights[first], narrow_sums)) / kLargestNarrowSum);
  });
  if (!finite || !std::isnormal(scale)) {
    std::fill(levels.begin(), levels.end(), 0);
    return finite ? scale : NAN;
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    const float level = weights[i] / scale;
    levels[i] = static_cast<int>(level + std::copysign(0.5f, level));
  }
  // Rounding can lift a group a step or two past its bound: take those from its largest member.
  for_each_narrow_group(weights.size(), narrow_sums, [&](size_t first) {
    int* group = &levels[first];
    for (int reach; std::abs(reach = signed_reach(group, narrow_sums)) > kLargestNarrowSum;) {
      const int sign = reach < 0 ? -1 : 1;
      int* top = group;
      for (int i = 1; i < 2 * narrow_sums; ++i)
        if (group[member(i)] * sign > *top * sign) top = &group[member(i)];
      *top -= sign;
    }
  });
  return scale;
}

}  // namespace

Matrix::Matrix(int outputs, int inputs, Precision precision, Layout layout, const void* data)
    : outputs(outputs),
      inputs(inputs),
      precision(precision),
      words(precision == Precision::kInt8 ? round_up(inputs, kRowPadding) / 4 : inputs),
      padded_outputs_(round_up(outputs, layout.panel)) {
  bytes = (padded_outputs_ * (words + 3) + round_up(inputs, kRowPadding)) * sizeof(float);
  if (data) point_at(data);
}

Matrix Matrix::slice(int first, int end) const {
  Matrix view(std::min(end, outputs) - first, inputs, precision, {1, 0}, nullptr);
  view.packed = packed + size_t(first) * words * 4;
  view.bias = bias + first;
  view.scales = scales + first;
  view.sums = sums + first;
  view.balance = balance;
  return view;
}

void Matrix::point_at(const void* data) {
  packed = static_cast<const uint8_t*>(data);
  bias = static_cast<const float*>(data) + padded_outputs_ * words;
  scales = bias + padded_outputs_;
  sums = scales + padded_outputs_;
  balance = sums + padded_outputs_;
}

Matrix::Matrix(const float* weights, int outputs, int inputs, const float* bias_values,
               const float* balance_values, Precision precision, Layout layout)
    : Matrix(outputs, inputs, precision, layout, nullptr) {
  owned_ = Buffer<uint8_t>::zeros(bytes);
  point_at(owned_.data());
  if (bias_values) std::copy_n(bias_values, outputs, own(bias));
  for (int i = 0; precision == Precision::kInt8 && i < inputs; ++i)
    own(balance)[i] = balance_values ? balance_values[i] : 1;
  if (weights) set_outputs(weights, 0, outputs, layout);
}

void Matrix::set_outputs(const float* weights, int first_output, int count, Layout layout) {
  const int end = first_output + count;
  const auto place = [&](size_t output, const void* row) {
    uint8_t* to = &owned_[layout.place(output, 0, words) * 4];
    for (int first = 0; first < words; first += layout.words, to += layout.panel * layout.words * 4)
      for (int i = 0; i < layout.words; ++i)
        std::memcpy(to + i * 4, static_cast<const uint8_t*>(row) + (first + i) * 4, 4);
  };
  if (precision == Precision::kFloat32) {
    for (int output = first_output; output < end; ++output) {
      const float* row = weights + size_t(output - first_output) * inputs;
      place(output, row);
      // A broken weight must show even if its input is zero, and so is skipped.
      if (!std::all_of(row, row + inputs, [](float weight) { return std::isfinite(weight); }))
        own(bias)[output] = NAN;
    }
    return;
  }

  const int depth = 4 * words;
  std::vector<float> balanced(depth);
  std::vector<int> levels(depth);
  std::vector<int8_t> narrowed(depth);
  for (int output = first_output; output < end; ++output) {
    const float* row = weights + size_t(output - first_output) * inputs;
    for (int i = 0; i < inputs; ++i) balanced[i] = row[i] / balance[i];
    own(scales)[output] = quantize(balanced, layout.narrow_sums, levels);
    own(sums)[output] = std::accumulate(levels.begin(), levels.end(), 0);
    std::copy(levels.begin(), levels.end(), narrowed.begin());
    place(output, narrowed.data());
  }
}

}  // namespace lenbeam
