// The kernels of one instruction set, as a table that is chosen at run time.
//
// No kernel's result for a row depends on the other rows of its call. That is what makes a
// translation independent of its batch.
#pragma once

// The kernel bodies use these. They must be parsed here, before a file in isa/ switches the target:
// otherwise the linker may keep an AVX-512 copy of an inline function that all the files share.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "cpu/buffer.h"
#include "cpu/matrix.h"
#include "cpu/ranking.h"
#include "search/row_summary.h"

namespace lenbeam {

// What a linear layer does with a result y and the value `out` that is already in its place.
enum class Epilogue {
  kStore,     // out = y
  kAdd,       // out += y
  kMultiply,  // out *= y
  kRelu,      // out = relu(y), and so on
  kGelu,
  kGeluTanh,
  kSwish,
};

struct Norm {
  const float* gain;  // Both are padded with zeros like a row.
  const float* bias;
  int width;
  float epsilon;
  bool centred;  // LayerNorm if so, RMSNorm if not.
};

// Memory that kernels may use within a call. One for each thread.
struct Scratch {
  Buffer<uint8_t> quantized;
  Buffer<float> floats;
  Buffer<int32_t> sparse_words, sparse_inputs;
  Buffer<uint8_t> panel;
  Buffer<uint8_t> memory;  // For the caller, which kernels leave alone.
};

// Some of a matrix's outputs, in rising order, and where their results go.
struct Listed {
  const int* outputs;
  size_t count;
  float* results;  // With room for a multiple of kMaxLanes.
};

struct Heads {
  int count;      // Of keys and values.
  int width;      // A multiple of kMaxLanes.
  int group = 1;  // Heads of queries for each of those. Only nodes take more than one.

  int total() const { return count * width; }
  int query_total() const { return group * total(); }
};

// What happens to each head of queries, or of keys, at one position. A head's two halves are each
// padded to a multiple of kMaxLanes.
struct Turn {
  const float* cosines;  // For the first half. The sines follow, for the second.
  const float* gain;     // Of an RMSNorm over the head, or null if there is none.
  bool gain_first;       // Whether that comes before the turn.
  int unpadded_width;
  float epsilon;
};

constexpr int kHadamardBlock = kRowPadding;

// Added to attention scores: centre[head * stride + key position - query position].
// It is read in whole vectors, so each head's values are followed by kMaxLanes of padding.
struct PositionBias {
  const float* centre = nullptr;  // Null if there is none.
  size_t stride = 0;
  // Or Shaw's positions: each has a row of a head's width for each distance up to `reach` either
  // way, and points at that of 0.
  const float *keys = nullptr, *values = nullptr;
  int reach = 0;
  int window = 0;  // If not 0, a query sees only so many nodes, with its own.

  // What a head adds for the keys from position 0 on, for a query at that place. Or null.
  const float* of(int head, int place) const {
    return centre ? centre + head * stride - place : nullptr;
  }
};

// Unless `sums` is null, some heads' weights are multiplied by `share` and added to it.
struct KeptWeights {
  float* sums = nullptr;       // [query][part][position]
  const int* parts = nullptr;  // For each head, or -1.
  int part_count = 0;
  float share = 0;
  int length = 0;  // Only so many first positions are kept.
};

// One sentence's keys and values for one layer, arranged for many queries.
struct Memory {
  const void* data = nullptr;
  int length = 0;
};

struct Nodes {
  uint8_t* const* data;
  int count;
};

constexpr int kQueryTile = 4;

// The nodes of a few rows of one sentence: first the ancestors that all share, and then each row's
// others. No row has fewer than the one before it.
struct Kin {
  Nodes shared, own[kQueryTile];
};

constexpr int kKeyBlock = 128;

// Of that many keys and values of one head, with four words about each position.
constexpr size_t block_bytes(int width, int value_bytes) {
  return kKeyBlock * (size_t(2) * width * value_bytes + 4 * sizeof(float));
}

// One head's keys and values, in blocks. Heads of queries may share one.
struct BlockHead {
  const void* memory;
  int length, width;
};

// Which keys a query sees. By default, all.
struct Sight {
  bool is_causal = false;  // If so, none after its own position, and the next two count.
  int first_query = 0;     // Its position. The other queries follow it.
  int reach = 0;           // If not 0, only so many, with its own.
};

// Attention over keys and values that are kept in one number format.
struct AttentionKernels {
  int value_bytes;
  int scale_bytes;  // For a key and a value of one head.

  size_t memory_bytes(Heads heads, int length) const {
    const size_t padded = round_up(length, kMaxLanes);
    return (padded + length) * heads.total() * value_bytes + padded * heads.count * scale_bytes;
  }
  void (*write_memory)(Rows keys, Rows values, Heads heads, void* memory);
  // With a bias, query i is at position i. Meanwhile it prefetches `ahead`.
  void (*attend_memory)(Rows queries, Memory memory, Memory ahead, Heads heads, PositionBias bias,
                        Rows out, KeptWeights kept, Scratch& scratch);

  // "Blocks" do the same for one head of a long sequence.
  size_t blocks_bytes(int width, int length) const {
    return ceil_div(length, kKeyBlock) * block_bytes(width, value_bytes);
  }
  // `biases`, which may be null, are added to each key's scores.
  void (*write_blocks)(Rows keys, Rows values, int width, const float* biases, void* memory);
  // Unless `weights` is null, the weights times `share` are added to it. That needs a full sight.
  void (*attend_blocks)(Rows queries, const BlockHead& head, Sight sight, Rows out, Rows weights,
                        float share, Scratch& scratch);

  // A "node" holds one position's key, value and scales, `offset` bytes in for a given layer.
  size_t node_bytes(Heads heads) const {
    return size_t(2) * heads.total() * value_bytes +
           round_up(heads.count * scale_bytes, kCacheLine);
  }
  void (*write_node)(const float* key_and_value, Heads heads, void* place);
  // Up to kQueryTile queries read their nodes. Meanwhile it prefetches `ahead`.
  void (*attend_nodes)(Rows queries, const Kin& kin, Nodes ahead, size_t offset, Heads heads,
                       PositionBias bias, Rows out, KeptWeights kept, Scratch& scratch);
};

constexpr int kConvTaps = 3;

struct Kernels {
  Layout float32_layout, int8_layout;
  // By rows, each output's weights lie in one run. That is for `rescore` alone.
  Layout layout(Precision precision, bool by_rows = false) const {
    const Layout tiled = precision == Precision::kInt8 ? int8_layout : float32_layout;
    return {by_rows ? 1 : tiled.panel, tiled.narrow_sums, tiled.words};
  }

  // Returns how many multiply-adds it took, which is fewer if `in` is mostly zero.
  int64_t (*linear)(const Matrix& matrix, Rows in, Epilogue epilogue, Rows out, Scratch& scratch);
  // The fused step: summarises each row's logits without storing them.
  void (*project_and_summarize)(const Matrix& vocabulary, Rows in, RowSummary* summaries,
                                Scratch& scratch);
  // The same on one row of given logits, which needs no padding. It gives the same bits.
  void (*summarize)(const float* logits, int vocabulary, RowSummary& summary);
  // Those two for the sketch, whose logits are only ranked. Given logits are a padded row.
  void (*project_and_rank)(const Matrix& sketch, Rows in, Ranking* rankings, Scratch& scratch);
  void (*rank)(const float* logits, int vocabulary, Ranking& ranking);
  // Only the listed outputs of each row, from a matrix that was packed by rows.
  void (*rescore)(const Matrix& matrix, Rows in, const Listed* lists, Scratch& scratch);
  // `out` may be `in`.
  void (*normalize)(const Norm& norm, Rows in, Rows out);
  // A step of an SSRU. `gates` has `width` candidates and then as many gates, and `width` is a
  // multiple of kMaxLanes. `before` may be null. The unit's output is added to `out`.
  void (*recur)(const float* gates, int width, const float* before, float* cells, float* out);
  // Rotary positions, in place on `count` adjacent heads of that width.
  void (*turn_heads)(float* heads, int count, int width, const Turn& turn);
  // The Hadamard transform of each block of a row, in place. The last block is padded with zeros.
  void (*hadamard)(Rows rows, int width);
  AttentionKernels float32_attention, int8_attention;
  // One sentence, clipped or zero-padded to `window` positions for each row of `out`. `filters` is
  // float32, and [channel][tap][input].
  void (*conv_pool)(const Matrix& filters, Rows in, int window, Rows out, Scratch& scratch);

  // Runs a tile's arithmetic on registers alone, and returns how many multiply-adds that was.
  double (*run_peak)(Precision precision, int repeats);
};

struct InstructionSet {
  const char* name;
  bool supported;  // By this CPU.
  const Kernels& kernels;
};

// All that this build has, fastest first.
const std::vector<InstructionSet>& instruction_sets();

// Throws std::invalid_argument if this build or this CPU lacks the set.
const Kernels& kernels_for(const std::string& name);

}  // namespace lenbeam
