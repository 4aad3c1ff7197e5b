#include "engine/model.h"

#include <stdexcept>

namespace lenbeam {
namespace {

constexpr int kAnySize = 0;

void require(bool holds, const std::string& name) {
  if (!holds)
    throw std::invalid_argument("the weight " + name + " is missing or has the wrong shape");
}

bool fits(int size, int wanted) { return wanted == kAnySize || size == wanted; }

}  // namespace

Table::Table(int count, int columns, const void* packed)
    : count(count),
      columns(columns),
      stride(round_up(columns, kRowPadding) + kMaxLanes),
      bytes(count * stride * sizeof(float)),
      values(static_cast<const float*>(packed)) {}

Table::Table(const float* from, int count, int columns) : Table(count, columns, nullptr) {
  owned_ = Buffer<float>::zeros(count * stride);
  values = owned_.data();
  for (size_t row = 0; row < size_t(count); ++row)
    std::copy_n(from + row * columns, columns, &owned_[row * stride]);
}

void Embedding::copy(int token, int width, float* to) const {
  const float* row = (*table)[token];
  if (!halved) return void(std::copy_n(row, width, to));
  for (int i = 0; i < width; ++i) {
    uint16_t half;
    std::memcpy(&half, reinterpret_cast<const char*>(row) + 2 * i, 2);
    const uint32_t bits = uint32_t(half) << 16;
    std::memcpy(to + i, &bits, 4);
  }
}

Model::Model(const Kernels& kernels, const Spec& spec, Precision precision, Weights weights)
    : kernels(kernels),
      attention(precision == Precision::kInt8 ? kernels.float16_attention
                                              : kernels.float32_attention),
      spec(spec),
      weights_(std::move(weights)) {
  if (spec.heads.width % kMaxLanes) throw std::invalid_argument("heads are not padded");
  length_head = head("length_head");
  predictor = head("predictor");
  encoder = stack("encoder", spec.encoder_layers, spec.max_source, false);
  decoder = stack("decoder", spec.decoder_layers, spec.max_target, true);
  vocabulary = matrix("output", decoder.embedding.table->count, spec.width);
  vocabulary_mean = table("output_mean", 1, spec.width);
  require(vocabulary_mean, "output_mean");
  if (weights_.matrices.count("sketch.down")) {
    const Matrix* down = matrix("sketch.down", kAnySize, spec.width);
    sketch = {down, matrix("sketch.up", vocabulary->outputs, down->outputs),
              matrix("sketch.rows", vocabulary->outputs, spec.width)};
  }
  if (spec.eos < 0 || spec.eos >= vocabulary->outputs)
    throw std::invalid_argument("EOS lies outside the vocabulary");
}

const Matrix* Model::matrix(const std::string& name, int outputs, int inputs) const {
  const auto found = weights_.matrices.find(name);
  require(found != weights_.matrices.end(), name);
  require(fits(found->second.outputs, outputs) && found->second.inputs == inputs, name);
  return &found->second;
}

// Null if there is none.
const Table* Model::table(const std::string& name, int count, int columns) const {
  const auto found = weights_.tables.find(name);
  if (found == weights_.tables.end()) return nullptr;
  require(fits(found->second.count, count) && found->second.columns == columns, name);
  return &found->second;
}

Norm Model::norm(const std::string& name) const {
  const Table* gain_and_bias = table(name, 2, spec.width);
  if (!gain_and_bias) return {};
  return {(*gain_and_bias)[0], (*gain_and_bias)[1], spec.width, spec.norm_epsilon,
          spec.centred_norm};
}

Stack Model::stack(const std::string& name, int layers, int max_length, bool attends_source) {
  const int width = spec.width, inner = spec.heads.total();
  Stack stack = {};
  const Table* halved = table(name + ".halved_embedding", kAnySize, ceil_div(width, 2));
  stack.embedding = {halved ? halved : table(name + ".embedding", kAnySize, width), bool(halved)};
  if (!stack.embedding.table && attends_source) stack.embedding = encoder.embedding;
  require(stack.embedding.table, name + ".embedding");
  stack.positions = table(name + ".positions", max_length, width);
  stack.embedding_norm = norm(name + ".embedding_norm");
  stack.final_norm = norm(name + ".final_norm");
  if (const Table* bias = table(name + ".position_bias", spec.heads.count, 2 * max_length - 1))
    stack.bias = {(*bias)[0] + max_length - 1, bias->stride};

  for (int index = 0; index < layers; ++index) {
    const std::string prefix = name + ".layers." + std::to_string(index) + ".";
    const auto block_norm = [&](const std::string& block) {
      const Norm found = norm(prefix + block + ".norm");
      require(found.gain, prefix + block + ".norm");
      return found;
    };
    Layer layer = {};
    layer.self_attention = {block_norm("self_attention"),
                            matrix(prefix + "self_attention.query_key_value", 3 * inner, width),
                            nullptr, matrix(prefix + "self_attention.out", width, inner)};
    if (attends_source)
      layer.cross_attention = {block_norm("cross_attention"),
                               matrix(prefix + "cross_attention.query", inner, width),
                               matrix(prefix + "cross_attention.key_value", 2 * inner, width),
                               matrix(prefix + "cross_attention.out", width, inner)};
    const Matrix* hidden = matrix(prefix + "feed_forward.hidden", hidden_width, width);
    hidden_width = hidden->outputs;
    const std::string linear = prefix + "feed_forward.linear";
    layer.feed_forward = {
        block_norm("feed_forward"), hidden,
        weights_.matrices.count(linear) ? matrix(linear, hidden_width, width) : nullptr,
        matrix(prefix + "feed_forward.out", width, hidden_width)};
    if (weights_.matrices.count(prefix + "connection.state")) {
      require(length_head.has_value(), "length_head.join");
      layer.connection = {matrix(prefix + "connection.state", width, width),
                          matrix(prefix + "connection.scores", width, kLengthClasses)};
    }
    stack.layers.push_back(layer);
  }
  return stack;
}

std::optional<HeadWeights> Model::head(const std::string& name) const {
  if (!weights_.matrices.count(name + ".join")) return {};
  const auto required = [&](const std::string& part, int count, int columns) {
    const Table* found = table(name + part, count, columns);
    require(found, name + part);
    return found;
  };
  HeadWeights head = {};
  head.join = matrix(name + ".join", kAnySize, 2 * spec.width);
  head.ratio = *(*required(".ratio", 1, 1))[0];
  if (weights_.matrices.count(name + ".conv")) {
    head.conv = matrix(name + ".conv", kConvChannels, kConvTaps * head.join->outputs);
    require(head.conv->precision == Precision::kFloat32, name + ".conv");
    head.pooled = matrix(name + ".pooled", kLengthClasses, kPoolWindows * kConvChannels);
    head.out = matrix(name + ".out", kLengthClasses, 2 * kLengthClasses);
    head.by_source_length = required(".by_source_length", kLengthClasses, kLengthClasses);
  } else {
    head.amount = matrix(name + ".amount", 1, head.join->outputs);
    head.log_spread = *(*required(".log_spread", 1, 1))[0];
  }
  return head;
}

}  // namespace lenbeam
