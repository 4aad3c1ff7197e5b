// Rows times a packed matrix. Each tile's results go to an epilogue while they are still in the
// first-level cache: finish(row, first output, vectors of results), in rising order for each row.
//
// A block of rows stays in the second-level cache while the panels stream past it.

constexpr size_t kRowBlockBytes = 288 << 10;

template <class Tile, class Finish>
LENBEAM_INLINE void finish_tile(const Matrix& matrix,
                                const typename Tile::Vector (*sums)[Tile::kVectors], int top,
                                int height, int column, const RowScale* row_scales, Finish finish) {
  Floats biases[Tile::kVectors], weight_sums[Tile::kVectors], scales[Tile::kVectors];
  LENBEAM_UNROLL
  for (int v = 0; v < Tile::kVectors; ++v) {
    biases[v] = load(&matrix.bias[column + v * kLanes]);
    weight_sums[v] = load(&matrix.sums[column + v * kLanes]);
    scales[v] = load(&matrix.scales[column + v * kLanes]);
  }
  for (int row = 0; row < height; ++row) {
    Floats results[Tile::kVectors];
    LENBEAM_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      if constexpr (std::is_same_v<Tile, Int8Tile>) {
        const RowScale& input = row_scales[top + row];
        const Floats steps = fma(splat(-input.zero), weight_sums[v], to_floats(sums[row][v]));
        results[v] = fma(steps, scales[v] * input.scale, biases[v]);
      } else {
        results[v] = sums[row][v] + biases[v];
      }
    }
    finish(top + row, column, results);
  }
}

template <class Tile, class Finish>
int64_t multiply_tiles(const Matrix& matrix, const uint8_t* rows, size_t stride, int count,
                       const RowScale* row_scales, Scratch& scratch, const Finish& finish) {
  const size_t panel_bytes = size_t(matrix.words) * Tile::kPanel * 4;
  const int blocks = ceil_div(count * size_t(matrix.words) * 4, kRowBlockBytes);
  const int block = round_up(ceil_div(count, std::max(blocks, 1)), Tile::kRows);
  int64_t words = 0;
  for (int first = 0; first < count; first += block) {
    const int end = std::min(first + block, count);
    const SparseRows sparse =
        sparse_rows<Tile>(rows + first * stride, stride, end - first, matrix.words, scratch);
    const int taken = sparse.words ? sparse.starts[end - first] : (end - first) * matrix.words;
    words += taken;
    TileInput in = {nullptr, stride, matrix.packed, matrix.words, 0, 0};
    if (!sparse.words)
      in.ahead_step = ceil_div(Tile::kPanel * 4, ceil_div(end - first, Tile::kRows));
    else if (sparse.is_regrouped || taken > 2 * matrix.words)  // Else most of a panel is unread.
      in.ahead_step = ceil_div<size_t>(panel_bytes, std::max(taken, 1));
    const uint8_t* panel = matrix.packed;
    for (int column = 0; column < matrix.outputs; column += Tile::kPanel, panel += panel_bytes) {
      in.panel = sparse.is_regrouped ? panel_by_inputs(panel, matrix.words, scratch) : panel;
      in.ahead = reinterpret_cast<uintptr_t>(panel) + panel_bytes;
      for (int top = first; top < end; top += Tile::kRows) {
        const int height = std::min(Tile::kRows, end - top);
        typename Tile::Vector sums[Tile::kRows][Tile::kVectors];
        if (sparse.is_regrouped) {
          for (int row = 0; row < height; ++row)
            multiply_sparse_row<Tile, kRegroups<Tile>>(sparse, top - first + row, in, sums[row]);
        } else if (sparse.words) {
          for (int row = 0; row < height; ++row)
            multiply_sparse_row<Tile, false>(sparse, top - first + row, in, sums[row]);
        } else {
          in.rows = rows + top * stride;
          multiply_rows<Tile>(height, in, sums);
          in.ahead += in.ahead_step * in.words;
        }
        finish_tile<Tile>(matrix, sums, top, height, column, row_scales, finish);
      }
    }
  }
  return words * matrix.outputs * matrix.inputs / matrix.words;
}

// Returns how many multiply-adds it took.
template <class Finish>
int64_t multiply(const Matrix& matrix, Rows in, Scratch& scratch, const Finish& finish) {
  if (matrix.precision == Precision::kFloat32)
    return multiply_tiles<Float32Tile>(matrix, reinterpret_cast<const uint8_t*>(in.data),
                                       in.stride * sizeof(float), in.count, nullptr, scratch,
                                       finish);
  const int depth = matrix.words * 4;
  const size_t stride = depth + kCacheLine;
  uint8_t* levels = scratch.quantized.reserve(in.count * (stride + sizeof(RowScale)));
  RowScale* scales = reinterpret_cast<RowScale*>(levels + in.count * stride);
  quantize(in, matrix.balance, depth, levels, stride, scales);
  return multiply_tiles<Int8Tile>(matrix, levels, stride, in.count, scales, scratch, finish);
}
