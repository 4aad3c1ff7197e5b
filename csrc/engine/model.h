// A transformer's shape and packed weights. Immutable, and shared by all threads.
// The names of its weights are those of lenbeam/nn/transformer.py.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/encoding.h"
#include "search/request.h"

namespace lenbeam {

// What the engine needs of lenbeam.models.spec.ModelSpec. Its scales are folded into the weights.
struct Spec {
  int width;
  int head_count, head_width;
  int encoder_layers, decoder_layers;
  int max_source, max_target;  // In tokens.
  bool centred_norm;           // LayerNorm if so, RMSNorm if not.
  bool pre_norm;
  float norm_epsilon;
  Epilogue activation;
  int eos;
  int unplaced;  // The token that gets no position, or -1.
  bool zero_start, ssru;
  std::vector<int> shown_heads;
  int mel_bins;           // 0 if the encoder takes tokens.
  std::vector<int> ends;  // EOS and the others, or none if it is the only one.
  int group;
  int unpadded_head_width;
  bool head_norm_first;
  std::vector<int> windows;  // For each layer of a model with no encoder. 0 stands for none.
  // Whether each matrix takes the Hadamard transform of its input, which spreads the outliers.
  bool hadamard;
  LENBEAM_FIELDS(width, head_count, head_width, encoder_layers, decoder_layers, max_source,
                 max_target, centred_norm, pre_norm, norm_epsilon, activation, eos, unplaced,
                 zero_start, ssru, shown_heads, mel_bins, ends, group, unpadded_head_width,
                 head_norm_first, windows, hadamard)

  Heads heads() const { return {head_count / group, head_width, group}; }
  bool is_decoder_only() const { return !encoder_layers; }
  // Of a matrix that takes rows of that width.
  int inputs(int columns) const { return hadamard ? round_up(columns, kHadamardBlock) : columns; }
  int cell_width() const { return round_up(width, kMaxLanes); }
};

// Rows of floats that are used as they are: embeddings, a norm's gain, position biases.
struct Table {
  Table(const float* values, int count, int columns);
  // With null for `values` above, this then gives it so many rows from `first` on.
  void set_rows(const float* from, int first, int rows);
  // A view of the `bytes` of another such table.
  Table(int count, int columns, const void* packed);

  const float* operator[](int row) const { return &values[row * stride]; }

  int count, columns;
  size_t stride;  // With zeros for padding, like the rows of a RowBuffer and a vector more.
  size_t bytes;
  const float* values;
  bool is_mapped = false;  // Whether the values lie in a mapped file.

 private:
  Buffer<float> owned_;
};

// A table of float32, or of two bfloat16 values in each float's place. Or the int8 rows that a
// shortlist needs anyway, with a table of what to multiply each column by and what to add to it.
struct Embedding {
  const Table* table;
  bool halved;
  const Matrix* rows = nullptr;
  // To read one row may map 2 MB, so a text's rows would soon bring the whole table into memory.
  bool drops_pages = false;

  int count() const { return rows ? rows->outputs : table->count; }
  void copy(int token, int width, float* to) const;
};

struct Weights {
  std::map<std::string, Matrix> matrices;
  std::map<std::string, Table> tables;

  // These throw std::invalid_argument for a wrong shape. A size of 0 takes any.
  const Matrix* matrix(const std::string& name, int outputs, int inputs) const;
  const Table* table(const std::string& name, int count, int columns) const;  // Or null.
};

struct Attention {
  Norm norm;
  // Self-attention gives queries, keys and values at once, and cross-attention gives queries. An
  // SSRU in self-attention's place has only a norm and this, which gives candidates and gates.
  const Matrix* in;
  const Matrix* source;  // Cross-attention's keys and values.
  const Matrix* out;
  PositionBias bias = {};
  Norm branch_norm = {};
  const Table* turns = nullptr;       // [position][cosines, sines]
  const Table* head_gains = nullptr;  // [query, key]
};

struct FeedForward {
  Norm norm;
  const Matrix* in;
  const Matrix* linear;  // Multiplies the activated `in`. Null unless gated.
  const Matrix* out;
  Norm branch_norm = {};
};

// Cross-concat: a linear layer on a decoder layer's output and the length head's scores, in those
// two parts. Both are null if the model has none.
struct Connection {
  const Matrix* state;
  const Matrix* scores;
};

struct Layer {
  Attention self_attention, cross_attention;
  FeedForward feed_forward;
  Connection connection;
};

// lenbeam/length/spec.py has the same numbers.
constexpr int kHeadPositions = 200, kLengthClasses = kHeadPositions + 1;
constexpr int kConvChannels = 64, kPoolWindow = 8, kPoolWindows = kHeadPositions / kPoolWindow;

struct HeadWeights {
  const Matrix* join;
  float ratio;
  // The additive head's.
  const Matrix* amount;
  float log_spread;
  // The convolutional head's.
  const Matrix *conv, *pooled, *out;
  const Table* by_source_length;
};

// A low-rank stand-in for the vocabulary's projection, and the true one packed by rows.
struct Sketch {
  const Matrix *down, *up, *rows;
  const int32_t* tokens;  // Of each output of `up`, in rising order.
};

// lenbeam.models.shortlist.Shortlist, and the vocabulary's projection packed by rows.
struct Lexicon {
  const Matrix* rows;
  int first;
  bool copies;
  const int32_t *starts, *tokens;

  // In rising order. `listed` in lenbeam/backends/reference/rules.py defines them.
  std::vector<int> candidates(const SearchRequest& request, int eos) const;
};

// The two that turn frames of audio into the encoder's positions. Each is a matrix on its taps'
// inputs, which lie end to end. Those of the second are padded like rows.
struct Convolutions {
  const Matrix *first, *second;
};

constexpr int kFramesPerPosition = 2;  // The second convolution's stride.

// The encoder or the decoder. A part that the model lacks is null, or a norm with a null gain.
struct Stack {
  Embedding embedding;
  const Table* positions;
  const Table *least_remaining, *most_remaining;  // A decoder's length encoding.
  Norm embedding_norm;
  std::vector<Layer> layers;
  Norm final_norm;
};

class Model {
 public:
  // Throws std::invalid_argument if a weight is missing or has the wrong shape.
  Model(const Kernels& kernels, const Spec& spec, Precision precision, Weights weights);
  Model(const Model&) = delete;

  const Kernels& kernels;
  const AttentionKernels& attention;  // An int8 model keeps its keys and values in int8.
  const Spec spec;
  const uint64_t number;  // No other model of the process has it.
  int hidden_width = 0;   // Of the feed-forward blocks.
  std::optional<Convolutions> convolutions;
  const std::shared_ptr<SpareMemories> spare_memories = std::make_shared<SpareMemories>();
  Stack encoder, decoder;  // A decoder-only model's encoder has only the embedding.
  const Matrix* vocabulary;
  const Table* vocabulary_mean;            // Which packing took from each token's weights.
  std::optional<HeadWeights> length_head;  // That it was trained with.
  std::optional<Lexicon> lexicon;
  size_t bytes = 0;  // Of its matrices, but for those that a shortlist spares.

  // Of the keys and values that the decoder keeps for one position.
  size_t position_bytes() const { return spec.decoder_layers * attention.node_bytes(spec.heads()); }
  size_t node_bytes() const {
    return spec.ssru ? spec.decoder_layers * spec.cell_width() * sizeof(float) : position_bytes();
  }

 private:
  Norm norm(const std::string& name) const;
  Stack stack(const std::string& name, int layers, int max_length, bool is_decoder);
  void add_rotary(Attention& block, const std::string& name, int window) const;

  Weights weights_;
};

// What was fitted to a model for one language pair. Its lengths overrule the model's own head's.
struct Predictor {
  Predictor(const Model& model, Weights weights);
  Predictor(const Predictor&) = delete;

  const Weights weights;
  HeadWeights head;
  std::optional<Sketch> sketch;
};

}  // namespace lenbeam
