// Rows times a packed matrix. Each tile's results go to an epilogue while they are still in the
// first-level cache: finish(row, first output, vectors of results), in rising order for each row.
//
// A block of rows stays in the second-level cache while the panels stream past it.

constexpr size_t kRowBlockBytes = 288 << 10;

template <class Tile, class Finish>
int64_t multiply_tiles(const Matrix& matrix, const uint8_t* rows, size_t stride, int count,
                       const RowScale* row_scales, Scratch& scratch, const Finish& finish) {
  const size_t panel_bytes = size_t(matrix.words) * Tile::kPanel * 4;
  const int blocks = ceil_div(count * size_t(matrix.words) * 4, kRowBlockBytes);
  const int block = round_up(ceil_div(count, std::max(blocks, 1)), Tile::kRows);
  int64_t words = 0;
  for (int first = 0; first < count; first += block) {
    const int end = std::min(first + block, count);
    SparseRows sparse;
    if constexpr (kSkipsZeros<Tile>)
      sparse = list_words(rows + first * stride, stride, end - first, matrix.words, scratch);
    const int taken = sparse.words ? sparse.starts[end - first] : (end - first) * matrix.words;
    words += taken;
    TileInput in = {nullptr, stride, matrix.packed, matrix.words, 0, 0};
    if (!sparse.words)
      in.ahead_step = ceil_div(Tile::kPanel * 4, ceil_div(end - first, Tile::kRows));
    else if (taken > 2 * matrix.words)  // Fewer would leave much of the next panel unread.
      in.ahead_step = ceil_div<size_t>(panel_bytes, taken);
    for (int column = 0; column < matrix.outputs; column += Tile::kPanel, in.panel += panel_bytes) {
      in.ahead = reinterpret_cast<uintptr_t>(in.panel) + panel_bytes;
      for (int top = first; top < end; top += Tile::kRows) {
        const int height = std::min(Tile::kRows, end - top);
        typename Tile::Vector sums[Tile::kRows][Tile::kVectors];
        if (sparse.words) {
          for (int row = 0; row < height; ++row)
            multiply_sparse_row<Tile>(sparse, top - first + row, in, sums[row]);
        } else {
          in.rows = rows + top * stride;
          multiply_rows<Tile>(height, in, sums);
          in.ahead += in.ahead_step * in.words;
        }
        for (int row = 0; row < height; ++row) {
          Floats results[Tile::kVectors];
          LENBEAM_UNROLL
          for (int v = 0; v < Tile::kVectors; ++v) {
            const int output = column + v * kLanes;
            const Floats bias = load(&matrix.bias[output]);
            if constexpr (std::is_same_v<Tile, Int8Tile>) {
              const RowScale& input = row_scales[top + row];
              const Floats steps =
                  fma(splat(-input.zero), load(&matrix.sums[output]), to_floats(sums[row][v]));
              results[v] = fma(steps, load(&matrix.scales[output]) * input.scale, bias);
            } else {
              results[v] = sums[row][v] + bias;
            }
          }
          finish(top + row, column, results);
        }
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
  for (int row = 0; row < in.count; ++row)
    scales[row] = quantize(in[row], matrix.balance, depth, levels + row * stride);
  return multiply_tiles<Int8Tile>(matrix, levels, stride, in.count, scales, scratch, finish);
}
