// Compiles every kernel for the SIMD layer in scope. Each file in isa/ includes it, once, inside
// its own namespace; that is why the files of this folder have no include guards and no includes.

// clang-format off
#include "cpu/kernels/math.h"
#include "cpu/kernels/softmax.h"
#include "cpu/kernels/normalize.h"
#include "cpu/kernels/quantize.h"
#include "cpu/kernels/tile.h"
#include "cpu/kernels/sparse.h"
#include "cpu/kernels/multiply.h"
#include "cpu/kernels/linear.h"
#include "cpu/kernels/search_step.h"
#include "cpu/kernels/sketch.h"
#include "cpu/kernels/recur.h"
#include "cpu/kernels/relative.h"
#include "cpu/kernels/rotary.h"
#include "cpu/kernels/hadamard.h"
#include "cpu/kernels/levels.h"
#include "cpu/kernels/attend_memory.h"
#include "cpu/kernels/attend_blocks.h"
#include "cpu/kernels/attend_nodes.h"
#include "cpu/kernels/conv_pool.h"
#include "cpu/kernels/peak.h"
// clang-format on

template <class Value>
constexpr AttentionKernels kAttention = {
    sizeof(Value),       kHasScales<Value> * 2 * sizeof(float),
    write_memory<Value>, attend_memory<Value>,
    write_blocks<Value>, attend_blocks<Value>,
    write_node<Value>,   attend_nodes<Value>,
};

extern const Kernels kKernels = {
    {Float32Tile::kPanel, 0},
    {Int8Tile::kPanel, kNarrowSums, Int8Tile::kWords},
    linear,
    project_and_summarize,
    summarize,
    project_and_rank,
    rank,
    rescore,
    normalize,
    recur,
    turn_heads,
    hadamard,
    kAttention<float>,
    kAttention<int8_t>,
    conv_pool,
    run_peak,
};
