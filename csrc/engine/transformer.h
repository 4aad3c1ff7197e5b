// The forward pass, on the rows of many sentences at once and with no padding between them.
#pragma once

#include <functional>
#include <limits>
#include <vector>

#include "engine/ancestry.h"
#include "engine/convolutions.h"
#include "engine/encoding.h"
#include "engine/length_head.h"
#include "engine/vocabulary.h"

namespace lenbeam {

// What the decoder keeps of an encoded sentence: each layer's cross-attention memory.
// Or of a prompt: the nodes of all its tokens but the last, with which the decoder starts.
struct Encoded {
  int length = 0;
  std::shared_ptr<const Memories> memories;
  float predicted_length = 0;            // 0 if the model has no head.
  std::vector<float> connection_biases;  // [layer][width]: the scores' share of cross-concat.
  Shortlist shortlist;
  std::vector<int> parts;  // Of KeptWeights, for each head of each layer.
  KeptWeights kept;        // Without its pointers.
  int prompt_nodes = 0;
  Node* last_node = nullptr;  // Of those. Whoever has this struct holds a reference to it.
};

// Of the encoder, and of given tokens: enough to pay for streaming the weights, and few enough to
// stay in cache.
constexpr size_t kSpanRows = 192;

// The least and the most that a length encoding tells the decoder to write after a token.
struct Remaining {
  float least = 0, most = std::numeric_limits<float>::infinity();
};

// One position of one hypothesis. A sentence's rows are adjacent, and may continue each other.
struct DecoderRow {
  int token;
  int position;
  Node* node;  // For this position. Its ancestors hold the earlier ones.
  const Encoded* source;
  int summaries;  // How many are made of the logits of its next token.
  // Null, or where the kept heads' weights are added. The sentence's next row's follows.
  float* attention;
  Remaining remaining;
};

// Holds one thread's activations.
class Transformer {
 public:
  Transformer(const Model& model, Worker& worker);

  // Audio comes one window at a time.
  // Returns nothing if `abandoned`, which is asked between layers, says so.
  std::vector<Encoded> encode(const std::vector<const Source*>& sources, const Predictor* predictor,
                              const std::function<bool()>& abandoned);

  // Fills each row's node, and each row's summaries in turn.
  void step(const std::vector<DecoderRow>& rows, RowSummary* summaries);
  // Fills only the nodes. If they are wanted, it returns the rows' last states too.
  Rows read(const std::vector<DecoderRow>& rows, bool wants_states);
  // From those states of all a prompt's tokens, which lie end to end.
  float predict_length(const Source& prompt, const std::vector<float>& states,
                       const Predictor& predictor);

 private:
  std::vector<Encoded> encode_tokens(const std::vector<const Source*>& sources,
                                     const Predictor* predictor,
                                     const std::function<bool()>& abandoned);
  // Null if abandoned.
  std::shared_ptr<const Memories> encode_audio(const Audio& audio,
                                               const std::function<bool()>& abandoned);
  void write_blocks(Rows keys, int first, const std::vector<float>& biases, uint8_t* memory);
  void attend_within_window(Rows queries, const uint8_t* memory);
  void resize(int count);
  Rows input_of_width(int width);
  void embed(const Stack& stack, int row, int token, int position);
  void encode_length(int row, Remaining remaining);
  void normalize(const Norm& norm, Rows in, Rows out);
  void normalize_state(const Norm& norm);
  Rows begin_block(const Norm& norm);
  template <class Block>
  void end_block(const Block& block, Rows in);
  void spread(Rows rows, int width);
  void feed_forward(const FeedForward& block);
  void predict_lengths(const std::vector<const Source*>& sources, const std::vector<int>& starts,
                       const Predictor* predictor, std::vector<Encoded>& encoded);
  void connect(const std::vector<DecoderRow>& rows, size_t layer);
  void recur(const std::vector<DecoderRow>& rows, size_t layer);
  void begin_rows(const std::vector<DecoderRow>& rows);
  void run_layer(const std::vector<DecoderRow>& rows, size_t layer);
  void write_nodes(const std::vector<DecoderRow>& rows, size_t layer);
  void turn(const Attention& block, int row, int position);
  void attend_ancestors(const std::vector<DecoderRow>& rows, size_t layer);
  void attend_sources(const std::vector<DecoderRow>& rows, size_t layer);
  void attend_sentences(const std::vector<DecoderRow>& rows, size_t layer);
  void attend_windows(const std::vector<DecoderRow>& rows, size_t layer);
  void project(const std::vector<DecoderRow>& rows, RowSummary* summaries);
  void linear(const Matrix& matrix, Rows in, Epilogue epilogue, Rows out);

  const Model& model_;
  Worker& worker_;
  Vocabulary vocabulary_;
  Stage matrices_;  // Whose they are at present.
  const Heads heads_;
  // The wide one holds, in turn, `projected_`, the inside of a feed-forward block and a length
  // head's input.
  RowBuffer state_buffer_, normed_buffer_, mixed_buffer_, wide_buffer_;
  // The residual stream; a block's input; queries, keys and values; and attention's result.
  Rows state_, normed_, projected_, mixed_;
  Buffer<uint8_t> blocks_;  // The keys and values of one layer of a window's encoder.
  std::map<const HeadWeights*, LengthHead> length_heads_;
  Ancestry ancestry_;
  std::vector<int> first_rows_;   // Of each sentence, and then the end.
  std::vector<Memory> memories_;  // Of each sentence, for the present layer.
  std::vector<const Shortlist*> shortlists_;
};

}  // namespace lenbeam
