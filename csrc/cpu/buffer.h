// Aligned memory, and rows of floats in the padded form that every kernel expects.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

#include "cpu/system.h"

namespace lenbeam {

constexpr int kMaxLanes = 16;    // Floats in the widest vector of any instruction set.
constexpr int kRowPadding = 64;  // Kernels read and write rows in whole runs of this many values.

template <class T>
constexpr T ceil_div(T value, T step) {
  return (value + step - 1) / step;
}

template <class T>
constexpr T round_up(T value, T step) {
  return ceil_div(value, step) * step;
}

// An array that starts on a cache line.
template <class T>
class Buffer {
 public:
  // Makes room for `size` values. Growing discards the contents.
  T* reserve(size_t size) {
    if (size > size_) allocate(size);
    return data();
  }

  static Buffer zeros(size_t size) {
    Buffer buffer;
    if (size) std::memset(static_cast<void*>(buffer.reserve(size)), 0, size * sizeof(T));
    return buffer;
  }

  T* data() const { return data_.get(); }
  T& operator[](size_t index) const { return data_.get()[index]; }

 private:
  struct Free {
    void operator()(T* data) const { free_aligned(data); }
  };

  void allocate(size_t size) {
    data_.reset();
    size_ = 0;
    data_.reset(static_cast<T*>(allocate_aligned(size * sizeof(T))));
    size_ = size;
  }

  std::unique_ptr<T, Free> data_;
  size_t size_ = 0;
};

// A view of `count` rows of floats.
struct Rows {
  float* data;
  int count;
  size_t stride;

  float* operator[](int row) const { return data + row * stride; }
  Rows slice(int first, int size) const { return {(*this)[first], size, stride}; }
  Rows from_column(int column) const { return {data + column, count, stride}; }
};

// Owns rows of a fixed width, each padded to a multiple of kRowPadding. They start as zeros.
class RowBuffer {
 public:
  // The extra cache line keeps a tile's rows out of one cache set.
  explicit RowBuffer(int columns)
      : stride_(round_up(columns, kRowPadding) + kCacheLine / sizeof(float)) {}

  // Growing discards the contents.
  Rows rows(int count) {
    if (count > capacity_) {
      const int capacity = round_up(count, 64);
      values_ = Buffer<float>::zeros(capacity * stride_);
      capacity_ = capacity;
    }
    return {values_.data(), count, stride_};
  }

 private:
  size_t stride_;
  int capacity_ = 0;
  Buffer<float> values_;
};

}  // namespace lenbeam
